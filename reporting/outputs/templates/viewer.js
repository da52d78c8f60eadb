// Draws the patch maps that reporting/viewer.py packs. All wording comes from there.

function markAt([row, col], rows, cols) {
  const mark = document.createElement("i");
  const [top, left, height, width] = [row / rows, col / cols, 1 / rows, 1 / cols].map((x) => `${100 * x}%`);
  Object.assign(mark.style, { top, left, height, width });
  return mark;
}

async function startPanel(panel, viewer) {
  const part = (selector) => panel.querySelector(selector);
  const [accuracy, absent] = await Promise.all(["accuracy", "absent"].map((name) => inflate(panel.dataset[name])));
  const { subsets, layers, shape: [rows, cols], findings, tallies } = await unpack(panel.dataset.index);
  const canvas = Object.assign(part("canvas"), { width: cols, height: rows });
  // Keeps a sweep's many tiny canvases off the GPU.
  const context = canvas.getContext("2d", { willReadFrequently: true });
  let shown;

  function draw() {
    const number = viewer.querySelector(".subset").value;
    const subset = subsets.indexOf(Number(number));
    const layer = part("input").valueAsNumber;
    const values = { accuracy, absent }[viewer.querySelector(".measure").value];
    const start = (subset * layers.length + layer) * rows * cols;
    shown = subset < 0 ? [] : values.subarray(start, start + rows * cols);
    for (let cell = 0; cell < rows * cols; cell++) {
      context.fillStyle = HEAT[shown[cell]] ?? NO_DATA;
      context.fillRect(cell % cols, Math.floor(cell / cols), 1, 1);
    }

    const { outline } = viewer.querySelector(`.example[data-subset="${number}"]`).dataset;
    part("img").hidden = !outline;
    if (outline) part("img").src = outline;

    const finding = findings[layer][subset] ?? { cells: [], headline: "No scores", detail: "" };
    part(".marks").replaceChildren(...finding.cells.map((cell) => markAt(cell, rows, cols)));
    part(".layer").textContent = layers[layer];
    part(".headline").textContent = finding.headline;
    part(".detail").textContent = finding.detail;
    part(".doubt").hidden = !finding.doubtful;
    part(".tally").textContent = subsets.length > 1 && tallies[layer] ? `By layout: ${tallies[layer]}.` : "";
  }

  canvas.addEventListener("pointermove", (event) => {
    const box = canvas.getBoundingClientRect();
    const index = (offset, size, count) => Math.max(0, Math.min(count - 1, Math.floor((offset / size) * count)));
    const row = index(event.clientY - box.top, box.height, rows);
    const col = index(event.clientX - box.left, box.width, cols);
    const value = shown[row * cols + col];
    part(".pointer").textContent = `row ${row}, column ${col}: ${value in HEAT ? `${value}%` : "no score"}`;
  });
  canvas.addEventListener("pointerleave", () => (part(".pointer").textContent = ""));
  viewer.addEventListener("input", draw);
  draw();
}

function startViewer(viewer) {
  // In the capture phase, so that this comes before the panels draw.
  viewer.addEventListener("input", ({ target }) => {
    const component = target.closest(".panel")?.dataset.component;
    for (const slider of viewer.querySelectorAll(`.panel[data-component="${component}"] input`)) slider.value = target.value;
    for (const example of viewer.querySelectorAll(".example")) {
      example.hidden = example.dataset.subset !== viewer.querySelector(".subset").value;
    }
    viewer.querySelector(".tick")?.toggleAttribute("hidden", viewer.querySelector(".measure").value !== "accuracy");
  }, true);
  for (const panel of viewer.querySelectorAll(".panel")) startPanel(panel, viewer);
}
