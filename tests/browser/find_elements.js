// The body of a function for webkit.py. It follows a locator's steps, and describes what they find.
const ROLES = {
  button: "button",
  combobox: "select",
  link: "a[href]",
  searchbox: "input[type=search]",
  textbox: "textarea, input:not([type])",
};
const tidy = (text) => text.replace(/\s+/g, " ").trim();
const isVisible = (element) => element.checkVisibility() && element.getClientRects().length > 0;

function spokenText(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  if (node.matches("[aria-hidden=true], select, textarea")) return "";
  return [...node.childNodes].map(spokenText).join("");
}

const labelOf = (element) =>
  element.getAttribute("aria-label") ?? [...(element.labels ?? [])].map(spokenText).join(" ");

function follow(elements, { css, role, by, text, exact, nth }) {
  const says = (said) =>
    exact ? tidy(said) === text : tidy(said).toLowerCase().includes(text.toLowerCase());
  const below = (selector) => [
    ...new Set(elements.flatMap((one) => [...one.querySelectorAll(selector)])),
  ];
  const holdsText = (one) => says(one.textContent);
  if (css) return below(css);
  if (role) {
    const isNamed = (one) => !text || says(labelOf(one) || spokenText(one));
    return below(ROLES[role]).filter(isVisible).filter(isNamed);
  }
  if (by === "label") return below("*").filter((one) => says(labelOf(one)));
  if (by === "content") return elements.filter(holdsText);
  if (by === "text") {
    return below("body *").filter((one) => holdsText(one) && ![...one.children].some(holdsText));
  }
  return elements.slice(nth, nth + 1);
}

return arguments[0].reduce(follow, [document]).map((element) => {
  const { top, bottom, height } = element.getBoundingClientRect();
  return {
    element,
    text: tidy(element.textContent),
    value: element.value,
    attributes: Object.fromEntries([...element.attributes].map((one) => [one.name, one.value])),
    visible: isVisible(element),
    enabled: !element.disabled && !element.ariaDisabled,
    focused: element === document.activeElement,
    ratio: Math.round((100 * (Math.min(bottom, innerHeight) - Math.max(top, 0))) / height) / 100 || 0,
  };
});
