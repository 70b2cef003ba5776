// Reads [[base64, cols, rows], ...] on stdin, and prints each case's cells and cursor as a line.
const { Terminal } = require("@xterm/headless");
// With Node's Buffer, the add-on reads its Unicode table at the wrong offset. Without, it uses atob.
const nodeBuffer = Buffer;
delete globalThis.Buffer;
const { UnicodeGraphemesAddon } = require("@xterm/addon-unicode-graphemes");
globalThis.Buffer = nodeBuffer;

const FLAGS = {
  bold: "isBold",
  dim: "isDim",
  italic: "isItalic",
  underline: "isUnderline",
  blink: "isBlink",
  reverse: "isInverse",
  hidden: "isInvisible",
  strike: "isStrikethrough",
  overline: "isOverline",
};

function color(cell, side) {
  const value = cell[`get${side}Color`]();
  if (cell[`is${side}Default`]()) return null;
  return cell[`is${side}RGB`]() ? "#" + value.toString(16).padStart(6, "0") : value;
}

function cells(line, cols) {
  const result = [];
  for (let x = 0; x < cols; x++) {
    const cell = line.getCell(x);
    const flags = Object.keys(FLAGS).filter((name) => cell[FLAGS[name]]());
    result.push([cell.getChars() || " ", color(cell, "Fg"), color(cell, "Bg"), flags]);
    if (cell.getWidth() === 2) x++;
  }
  return result;
}

async function show([data, cols, rows]) {
  const terminal = new Terminal({ cols, rows, scrollback: 10000, allowProposedApi: true, logLevel: "off" });
  terminal.loadAddon(new UnicodeGraphemesAddon());
  // xterm.js underlines links, which is its way to show them and not an attribute.
  terminal.parser.registerOscHandler(8, () => true);
  await new Promise((done) => terminal.write(Buffer.from(data, "base64"), done));
  const buffer = terminal.buffer.active;
  const lines = Array.from({ length: buffer.baseY + rows }, (_, y) => cells(buffer.getLine(y), cols));
  const visible = !terminal._core.coreService.isCursorHidden;
  const x = Math.min(buffer.cursorX, cols - 1);
  console.log(JSON.stringify([lines, rows, x, buffer.cursorY, visible, buffer.type === "alternate"]));
}

(async () => {
  for (const one of JSON.parse(require("fs").readFileSync(0, "utf8"))) await show(one);
})();
