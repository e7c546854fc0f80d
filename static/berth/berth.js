// Loaded before the page is painted, so that a dark theme never flashes light.
(() => {
  const root = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const applyTheme = () => {
    root.dataset.bsTheme = localStorage.getItem("berth-theme") || (prefersDark.matches ? "dark" : "light");
  };
  applyTheme();
  prefersDark.addEventListener("change", applyTheme);

  // The server words every time, and reads every typed one, in this zone.
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  document.cookie = `berth_zone=${zone}; path=/; max-age=31536000; samesite=lax`;

  const clicks = {
    "[data-theme-toggle]": () => {
      localStorage.setItem("berth-theme", root.dataset.bsTheme === "dark" ? "light" : "dark");
      applyTheme();
    },
    ".menu-toggle": (button) => {
      button.ariaExpanded = String(button.ariaExpanded !== "true");
    },
    "[data-copy]": async (button) => {
      const source = button.parentElement.querySelector("pre");
      getSelection().selectAllChildren(source);
      await navigator.clipboard?.writeText(source.textContent); // absent over plain HTTP
    },
    "[data-order-changes]": (button) => {
      const form = button.closest("form");
      form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "changes", value: button.dataset.orderChanges }));
      form.submit();
      form.lastChild.remove();
    },
    "[data-check-all]": (box) => {
      for (const other of box.form.querySelectorAll(`[name="${box.dataset.checkAll}"]`)) other.checked = box.checked;
    },
  };
  document.addEventListener("click", (event) => {
    for (const [selector, act] of Object.entries(clicks)) {
      const target = event.target.closest(selector);
      if (target) act(target);
    }
  });
  // The server acts once in any case, but the browser would show only its second answer, which lacks a new secret.
  const DOUBLE_CLICK_MS = 2000;
  let sentAt = new WeakMap();
  for (const type of ["pageshow", "input"]) addEventListener(type, () => (sentAt = new WeakMap()));
  document.addEventListener("submit", (event) => {
    const form = event.target;
    const question = event.submitter?.dataset.confirm || form.dataset.confirm;
    const isRepeat = performance.now() - sentAt.get(form) < DOUBLE_CLICK_MS;
    if (isRepeat || (question && !confirm(question))) event.preventDefault();
    if (posts(form) && !event.defaultPrevented) sentAt.set(form, performance.now());
  });

  // A browser's Enter presses a form's first button, whatever that does. Here it never chooses between buttons, and
  // presses none that confirms a preview or is marked as costly.
  const posts = (form) => form?.getAttribute("method") === "post";
  const buttonForEnter = (field) => {
    const group = field.closest("[data-enter-presses]");
    const buttons = [...field.form.elements].filter(
      (each) => each.type === "submit" && each.name !== "confirmed" && (!group || group.contains(each)),
    );
    return buttons.length === 1 && !buttons[0].matches("[data-costly], [data-confirm]") ? buttons[0] : null;
  };
  document.addEventListener("keydown", (event) => {
    const field = event.target;
    if (event.key === "/" && !field.closest("input, textarea, select")) {
      event.preventDefault();
      document.querySelector("[data-slash-focuses]")?.focus();
    }
    const isField = field.matches("select, input:not([type=submit], [type=button], [type=file])");
    if (event.key !== "Enter" || event.isComposing || event.defaultPrevented || !isField || !posts(field.form)) return;
    event.preventDefault();
    buttonForEnter(field)?.click();
  });
  document.addEventListener("change", (event) => {
    if (event.target.matches("form[data-auto-submit] select")) event.target.form.requestSubmit();
  });

  // A part that refreshes itself waits while the tab is hidden or its reader has text selected in it.
  document.addEventListener("htmx:beforeRequest", (event) => {
    const part = event.detail.elt;
    const selection = getSelection();
    const reading = !selection.isCollapsed && part.contains(selection.anchorNode);
    if (part.getAttribute("hx-trigger")?.startsWith("every") && (document.hidden || reading)) event.preventDefault();
  });
  // An answer to a form that has been edited since would undo the edit. The edit asks again.
  const edited = new WeakSet();
  document.addEventListener("input", (event) => {
    const part = event.target.closest("[data-latest-only]");
    if (part) edited.add(part);
  });
  document.addEventListener("htmx:beforeSend", (event) => edited.delete(event.detail.elt));
  document.addEventListener("htmx:beforeSwap", (event) => {
    if (edited.has(event.detail.requestConfig.elt)) event.detail.shouldSwap = false;
  });
  // A part that was told to come back later does so, or it would go on showing an older answer.
  document.addEventListener("htmx:responseError", (event) => {
    const { xhr, requestConfig: { elt: source, verb, path } } = event.detail;
    if (xhr.status !== 429) return;
    const seconds = Number(xhr.getResponseHeader("Retry-After")) || 1;
    setTimeout(() => source.isConnected && htmx.ajax(verb, path, { source }), 1000 * seconds);
  });
  // <details> with an id stay as the reader left them when their part is replaced.
  let unfolded = [];
  document.addEventListener("htmx:beforeSwap", () => {
    unfolded = [...document.querySelectorAll("details[id][open]")].map((details) => details.id);
  });
  document.addEventListener("htmx:afterSwap", () => {
    for (const id of unfolded) document.getElementById(id)?.setAttribute("open", "");
  });
})();
