// The search reads a leading hyphen as "without this word", so a flag such as --int8 would find nothing.
document.addEventListener("input", ({ target }) => {
  if (target.name === "query" && /(^|\s)--\w/.test(target.value)) {
    target.value = target.value.replace(/(^|\s)--(?=\w)/g, "$1");
  }
}, true);
