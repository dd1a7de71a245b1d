const body = document.querySelector("tbody");

document.querySelector("input").addEventListener("input", (event) => {
  const wanted = event.target.value.toLowerCase();
  for (const row of body.rows) {
    const texts = [...row.cells].slice(0, 3).map((cell) => cell.textContent.toLowerCase());
    row.hidden = !texts.some((text) => text.includes(wanted));
  }
});

for (const heading of document.querySelectorAll("th")) {
  const isText = heading.classList.contains("text");
  let direction = isText ? -1 : 1;
  heading.addEventListener("click", () => {
    direction = -direction;
    const keyed = [...body.rows].map((row) => {
      const text = row.cells[heading.cellIndex].textContent;
      return { row, key: isText ? text : Number(text.match(/\d+/)) };
    });
    keyed.sort((one, other) => direction * ((one.key > other.key) - (one.key < other.key)));
    body.replaceChildren();
    for (const { row } of keyed) body.append(row);
  });
}

body.addEventListener("click", (event) => event.target.closest(".name")?.classList.toggle("open"));
