// This file updates the link editor while the user types. The server makes the same updates when the form is posted.

/**
 * Removes the result of the Check button, and the title that the check has fetched.
 * @param {HTMLFormElement} form
 */
function clearCheck(form) {
  document.getElementById("check").replaceChildren();
  const { title, "checked.title": fetched } = form.elements;
  if (fetched && title.value === fetched.value) title.value = "";
  for (const field of form.querySelectorAll("[name^='checked.']")) field.remove();
}

/**
 * Shows the percentage of visitors that each row of the split gets.
 * @param {HTMLFormElement} form
 */
function showShares(form) {
  const texts = [...form.querySelectorAll("[name$='.weight']")].map((field) => field.value.normalize("NFKC").trim());
  const inPercent = texts.some((text) => text.endsWith("%"));
  const given = texts.map((text) => Number(text.replace("%", "").replace(",", ".")));
  const sum = (numbers) => numbers.reduce((total, n) => total + n, 0);
  const ofEmpty = inPercent ? Math.max(0, 100 - sum(given)) / texts.filter((text) => !text).length : 1;
  const weights = given.map((weight, i) => (texts[i] ? weight : ofEmpty));
  const percent = new Intl.NumberFormat("en", { style: "percent", maximumSignificantDigits: 2 });
  const addsUp = sum(weights) > 0 && (!inPercent || Math.abs(sum(weights) - 100) <= 1);
  form.querySelectorAll("output").forEach((output, i) => {
    output.value = addsUp ? percent.format(weights[i] / sum(weights)) : "";
  });
}

/**
 * Shows a typed text in the preview's card.
 * @param {HTMLFormElement} form
 * @param {string} name
 * @param {string} text
 */
function showInCard(form, name, text) {
  const shown = form.querySelector(`[data-shows="${name}"]`);
  if (shown) shown.textContent = text;
}

document.addEventListener("input", ({ target: { form, name, value } }) => {
  if (!form?.matches("#editor")) return;
  if (name === "url") clearCheck(form);
  if (name.endsWith(".weight")) showShares(form);
  if (name.startsWith("preview.")) showInCard(form, name, value);
  document.getElementById("tried")?.remove();
});
