// The search takes a leading hyphen to mean "without", so an option such as --latitude would find nothing.
document.querySelector(".md-search__input").addEventListener("input", ({ target }) => {
  const words = target.value.replace(/(^|\s)-+/g, "$1");
  if (words !== target.value) target.value = words;
});
