// The search reads a leading dash as "without", so it would find nothing for a flag.
document.addEventListener("input", ({ target }) => {
  if (target.name === "query") target.value = target.value.replace(/(^|\s)-+/g, "$1");
}, true);
