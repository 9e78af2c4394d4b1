// Swagger UI has a dark theme, but leaves it to the page to turn it on.
const dark = matchMedia("(prefers-color-scheme: dark)");
const follow = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
dark.addEventListener("change", follow);
follow();

SwaggerUIBundle({
  url: "openapi.json",
  domNode: document.querySelector("#swagger"),
  validatorUrl: null,
  defaultModelExpandDepth: 3,
  // The command that it shows is for copying into a client, whose inputs should be logged.
  showMutatedRequest: false,
  requestInterceptor(request) {
    const url = new URL(request.url, location.href);
    if (url.pathname.endsWith("/predict")) url.searchParams.set("trial", true);
    request.url = url.href;
    // A browser cannot send a key with other letters. Escaped, it gets the server's own refusal.
    for (const [name, value] of Object.entries(request.headers)) {
      request.headers[name] = value.replace(/[^ -~]/gu, encodeURIComponent);
    }
    return request;
  },
});

// Swagger UI leaves these without a name, or out of the keyboard's reach.
const NAMES = {
  ".copy-to-clipboard button": "Copy",
  ".close-modal": "Close",
  ".body-param textarea": "Request body",
  ".parameters-col_description :is(select, input)": "Value",
};
new MutationObserver(() => {
  for (const [selector, name] of Object.entries(NAMES)) {
    for (const each of document.querySelectorAll(selector)) each.ariaLabel ??= each.closest("[data-param-name]")?.dataset.paramName ?? name;
  }
  for (const each of document.querySelectorAll("pre")) each.tabIndex = 0;
}).observe(document.querySelector("#swagger"), { childList: true, subtree: true });
