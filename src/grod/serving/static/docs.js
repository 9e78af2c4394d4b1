// Renders the server's OpenAPI document, with nothing loaded from anywhere else.
function add(tag, text = "") {
  const element = document.createElement(tag);
  element.textContent = text;
  return document.querySelector("main").appendChild(element);
}

function addTable(headings, rows) {
  const table = add("table");
  const head = table.createTHead().insertRow();
  for (const heading of headings) head.appendChild(document.createElement("th")).append(heading);
  const body = table.createTBody();
  for (const cells of rows) {
    const row = body.insertRow();
    for (const cell of cells) row.insertCell().append(cell ?? "");
  }
}

function typeName(schema) {
  if (schema.$ref) return schema.$ref.split("/").pop();
  if (schema.anyOf) return schema.anyOf.map(typeName).join(" or ");
  if (schema.enum) return schema.enum.join(" or ");
  return schema.type === "array" ? `list of ${typeName(schema.items)}` : schema.type;
}

function addOperation(method, path, operation) {
  add("h2", `${method.toUpperCase()} ${path}`);
  add("p", operation.description);
  if (operation.security) add("p", "Needs the API key, as a bearer token or in X-API-Key.");
  const formats = Object.entries(operation.requestBody?.content ?? {});
  if (formats.length) {
    addTable(["Request", "Meaning"], formats.map(([type, { schema }]) => [type, schema.description]));
  }
  for (const [, { example }] of formats) if (example) add("pre", JSON.stringify(example));
  addTable(
    ["Status", "Body", "Meaning"],
    Object.entries(operation.responses).map(([status, { content, description }]) => [
      status,
      typeName(Object.values(content)[0].schema),
      description,
    ]),
  );
}

const api = await (await fetch("openapi.json")).json();
for (const [path, methods] of Object.entries(api.paths)) {
  for (const [method, operation] of Object.entries(methods)) addOperation(method, path, operation);
}
add("h2", "Schemas");
for (const [name, schema] of Object.entries(api.components.schemas)) {
  add("h3", name);
  add("p", schema.description);
  addTable(
    ["Field", "Type", "Meaning"],
    Object.entries(schema.properties).map(([key, field]) => [key, typeName(field), field.description]),
  );
}
