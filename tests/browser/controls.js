// Lists a page's controls, and notes which of them get the focus. It returns their number.
() => {
  const root = document.querySelector("dialog[open]") ?? document.body;
  const kinds = "a[href], button, input, select, textarea, summary, [tabindex='0']";
  // What has a tabindex of -1 is reached with the arrows, or repeats another control.
  const isOffered = (one) => one.checkVisibility() && one.getAttribute("tabindex") !== "-1";
  const unreached = new Set([...root.querySelectorAll(kinds)].filter(isOffered));
  const faults = [];
  const describe = (fault, control) => `${fault}: ${control.outerHTML.slice(0, 120)}`;

  function isUncovered(control) {
    const around = control.closest("label") ?? control;
    return [...control.getClientRects()].some(({ left, top, width, height }) =>
      [0.1, 0.5, 0.9].some((part) =>
        around.contains(document.elementFromPoint(left + width * part, top + height * part)),
      ),
    );
  }

  window.controls = {
    note() {
      const control = document.activeElement;
      if (unreached.delete(control)) {
        const { outlineStyle } = getComputedStyle(control.closest(".attach") ?? control);
        if (outlineStyle === "none") faults.push(describe("No focus ring", control));
        if (!isUncovered(control)) faults.push(describe("Covered", control));
      }
      return unreached.size;
    },
    faults: () => [...faults, ...[...unreached].map((one) => describe("Not reached", one))],
  };
  return unreached.size;
}
