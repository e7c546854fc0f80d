// The Terminal on an order's page. docs/customers/access.md describes the frames that it exchanges with the gateway.
const [INPUT, STDOUT, STDERR, END, RESIZE, , OPEN, OPENED] = Array(8).keys();
const SHELL = ["sh", "-c", "export TERM=xterm-256color; if command -v bash >/dev/null; then exec bash; else exec sh; fi"];
const PIECE = 64 * 1024;
const MOST_UNDRAWN = 32 * 1024 * 1024;

const card = document.getElementById("terminal");
const status = card.querySelector("[role=status]");
const replica = card.querySelector("select");
const encoder = new TextEncoder();
let loading, terminal, socket;

// The page's policy forbids the <style> elements and style attributes that xterm.js writes, and allows the
// same rules when a script sets them as objects.
function styleByObjects() {
  const create = document.createElement.bind(document);
  document.createElement = (tag, options) => {
    if (tag !== "style") return create(tag, options);
    const sheet = new CSSStyleSheet();
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
    return Object.defineProperty(create("template"), "textContent", { set: (rules) => sheet.replaceSync(rules) });
  };
  HTMLSpanElement.prototype.setAttribute = function (name, value) {
    if (name === "style") this.style.cssText = value;
    else Element.prototype.setAttribute.call(this, name, value);
  };
}

function send(kind, bytes) {
  if (socket?.readyState !== WebSocket.OPEN) return;
  const frame = new Uint8Array(bytes.length + 1);
  frame[0] = kind;
  frame.set(bytes, 1);
  socket.send(frame);
}
const sendJson = (kind, value) => send(kind, encoder.encode(JSON.stringify(value)));
const size = () => ({ columns: terminal.cols, rows: terminal.rows });

function type(bytes) {
  for (let start = 0; start < bytes.length; start += PIECE) send(INPUT, bytes.subarray(start, start + PIECE));
}

async function load() {
  const [{ Terminal }, { FitAddon }] = await Promise.all([import("../vendor/xterm/xterm.js"), import("../vendor/xterm/addon-fit.js")]);
  styleByObjects();
  const screen = card.querySelector(".terminal-screen > div");
  const fit = new FitAddon();
  const fontFamily = getComputedStyle(card).getPropertyValue("--tblr-font-monospace");
  terminal = new Terminal({ fontFamily, fontSize: 13, scrollback: 5000, theme: { background: "#111827" } });
  terminal.loadAddon(fit);
  terminal.open(screen);
  fit.fit();
  new ResizeObserver(() => card.hidden || fit.fit()).observe(screen);
  terminal.onResize(() => sendJson(RESIZE, size()));
  terminal.onData((text) => type(encoder.encode(text)));
  terminal.onBinary((text) => type(Uint8Array.from(text, (character) => character.charCodeAt(0))));
  // Tab belongs to the shell, so this is the keyboard's way out.
  terminal.attachCustomKeyEventHandler((event) => !(event.key === "Tab" && event.shiftKey));
}

function hangUp(why) {
  if (socket) socket.onmessage = socket.onclose = socket.onopen = null;
  socket?.close();
  socket = null;
  status.textContent = why;
}

async function connect() {
  card.hidden = false;
  await (loading ??= load());
  hangUp("Connecting…");
  terminal.reset();
  terminal.focus();
  const url = new URL(`${card.dataset.url}?replica=${replica?.value ?? 0}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  socket = Object.assign(new WebSocket(url), { binaryType: "arraybuffer" });
  let isOpen = false;
  let undrawn = 0;
  socket.onopen = () => sendJson(OPEN, { command: SHELL, stdin: true, terminal: size() });
  socket.onclose = () => hangUp(isOpen ? "The connection was lost." : "No shell could be opened. Reload the page.");
  socket.onmessage = ({ data }) => {
    const [kind, body] = [new Uint8Array(data)[0], new Uint8Array(data, 1)];
    if (kind === OPENED) {
      isOpen = true;
      status.textContent = "Connected.";
    } else if (kind === STDOUT || kind === STDERR) {
      // A page cannot make a WebSocket wait, so output that outruns the screen this far is skipped.
      if (undrawn > MOST_UNDRAWN) return;
      undrawn += body.length;
      terminal.write(body, () => (undrawn -= body.length));
    } else if (kind === END) {
      const end = JSON.parse(new TextDecoder().decode(body));
      hangUp(end.problem?.detail ?? `The shell exited with ${end.exit_code}.`);
    }
  };
}

replica?.addEventListener("change", connect);
document.addEventListener("click", (event) => {
  const action = event.target.closest("[data-terminal]")?.dataset.terminal;
  if (action === "new" || (action === "open" && !socket)) connect();
  else if (action === "open") terminal.focus();
  else if (action === "close") {
    hangUp("");
    card.hidden = true;
  }
});
