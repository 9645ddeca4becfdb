// Inserts an image's Markdown at the cursor of the page's text.
document.addEventListener("click", (event) => {
  const markdown = event.target.closest("[data-insert]")?.dataset.insert;
  if (!markdown) return;
  const text = document.querySelector("textarea[name=text]");
  const { value, selectionStart: start, selectionEnd: end } = text;
  // In a paragraph of its own, so that it cannot become part of a heading, list or formula.
  const before = /(^|\n\n)$/.test(value.slice(0, start)) ? "" : "\n\n";
  const after = /^(\n\n|$)/.test(value.slice(end)) ? "" : "\n\n";
  text.setRangeText(before + markdown + after, start, end, "end");
  text.focus();
  text.dispatchEvent(new Event("input", { bubbles: true }));
});
