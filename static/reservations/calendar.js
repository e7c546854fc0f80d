// Dragging across a lane books all of the window. Without this script, each slot is still a link.
for (const lane of document.querySelectorAll(".lane")) {
  const slots = [...lane.querySelectorAll(".slot[href]")];
  const indexOf = (event) => slots.indexOf(event.target.closest(".slot"));
  const address = (slot) => new URL(slot.getAttribute("href"), location.href);
  let anchor = -1;
  let picked = [];

  const pick = (chosen) => {
    picked = chosen;
    for (const slot of slots) slot.classList.toggle("is-picked", picked.includes(slot));
  };
  lane.addEventListener("mousedown", (event) => {
    anchor = event.button === 0 ? indexOf(event) : -1;
    if (anchor >= 0) event.preventDefault();
  });
  lane.addEventListener("mouseover", (event) => {
    const index = indexOf(event);
    if (anchor >= 0 && index >= 0) pick(slots.slice(Math.min(anchor, index), Math.max(anchor, index) + 1));
  });
  document.addEventListener("mouseup", () => {
    if (picked.length > 1) {
      const target = address(picked[0]);
      target.searchParams.set("ends_at", address(picked.at(-1)).searchParams.get("ends_at"));
      location.assign(target);
    }
    anchor = -1;
    pick([]);
  });
}

for (const button of document.querySelectorAll("[data-starts-at]")) {
  button.addEventListener("click", () => {
    const { starts_at: start, ends_at: end } = button.form.elements;
    start.value = button.dataset.startsAt;
    end.value = button.dataset.endsAt;
    start.dispatchEvent(new Event("input", { bubbles: true }));
    button.closest(".alert").remove();
    start.focus();
  });
}
