// A form with data-previews clicks the button of that id whenever one of its fields changes.
document.addEventListener("change", ({ target: { form } }) => {
  if (form?.dataset.previews) document.getElementById(form.dataset.previews).click();
});
