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
  document.addEventListener("submit", (event) => {
    const question = event.submitter?.dataset.confirm || event.target.dataset.confirm;
    if (question && !confirm(question)) event.preventDefault();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.closest("input, textarea, select")) {
      event.preventDefault();
      document.querySelector("[data-slash-focuses]")?.focus();
    }
    // Enter presses a form's first button, which is not always the one beside the field.
    const group = event.key === "Enter" && event.target.matches("input") && event.target.closest("[data-enter-presses]");
    if (!group) return;
    event.preventDefault();
    group.querySelector("button").click();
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
  // <details> with an id stay as the reader left them when their part is replaced.
  let unfolded = [];
  document.addEventListener("htmx:beforeSwap", () => {
    unfolded = [...document.querySelectorAll("details[id][open]")].map((details) => details.id);
  });
  document.addEventListener("htmx:afterSwap", () => {
    for (const id of unfolded) document.getElementById(id)?.setAttribute("open", "");
  });
})();
