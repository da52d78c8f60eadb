// Confusion matrices, and the raw answers behind any cell, from what reporting/answers.py packs.

const CONDITIONS = {{ style.ANSWER_CONDITIONS|tojson }};
const SCORES = {{ scores.items()|list|tojson }};
const INVALID = {{ invalid|tojson }};
const PAGE = 200, COMMONEST = 6, MAX_COUNTED = 20;

const counted = (count) => count.toLocaleString("en");

function answersOf(box) {
  return (box.answers ??= unpack(box.dataset.answers));
}

function rowsOf({ conditions, columns }, condition) {
  const code = conditions.indexOf(condition);
  return [...columns.condition.keys()].filter((row) => columns.condition[row] === code);
}

function showAnswers(answers, rows, score, title) {
  const { labels, texts, columns } = answers;
  const dialog = document.getElementById("raw");
  const part = (selector) => dialog.querySelector(selector);
  const number = (value) => element("td", { textContent: value });
  const words = (value) => element("td", { className: "text", textContent: value });
  const said = (row) => element("td", { className: "prose" }, element("samp", { textContent: texts[columns.text[row]] }));
  const isRight = (row, name) => columns[name][row] === columns.label[row];
  const graded = (row, name) => words(`${isRight(row, name) ? "✓" : "✗"} ${labels[columns[name][row]] ?? INVALID}`);

  const right = rows.filter((row) => isRight(row, score)).length;
  const how = new Map(SCORES).get(score).toLowerCase();
  part("h3").textContent = title;
  part(".count").textContent = `${counted(right)} of ${counted(rows.length)} right (${how}).`;

  const alike = new Map();
  for (const row of rows) alike.set(columns.text[row], [row, 1 + (alike.get(columns.text[row])?.[1] ?? 0)]);
  part(".commonest tbody").replaceChildren(
    ...[...alike.values()].sort((a, b) => b[1] - a[1]).slice(0, COMMONEST).map(([row, count]) =>
      element("tr", {}, number(counted(count)), said(row), words(labels[columns.parsed[row]] ?? INVALID))),
  );

  const every = part(".every tbody");
  every.replaceChildren();
  part(".more").onclick = () => {
    for (const row of rows.slice(every.rows.length, every.rows.length + PAGE)) {
      const place = ["seed", "subset", "image"].map((name) => number(columns[name][row]));
      const grades = SCORES.map(([name]) => graded(row, name));
      every.append(element("tr", {}, ...place, words(labels[columns.label[row]]), said(row), ...grades));
    }
    part(".more").hidden = every.rows.length === rows.length;
  };
  part(".more").onclick();
  dialog.showModal();
  dialog.scrollTop = 0;
}

async function openAnswers(job, condition, score) {
  const box = [...document.querySelectorAll(".confusion")].find((found) => belongs(found, job));
  if (!box) return;
  const answers = await answersOf(box);
  const rows = rowsOf(answers, condition);
  const title = `${box.dataset.title} · ${CONDITIONS[condition] ?? condition}`;
  if (score !== "invalid") showAnswers(answers, rows, score, title);
  else showAnswers(answers, rows.filter((row) => answers.columns.parsed[row] < 0), "parsed", `${title} · invalid answers`);
}

async function startConfusion(box) {
  const answers = await answersOf(box);
  const { labels, conditions, columns } = answers;
  const [condition, score, table] = [".condition", ".score", "table"].map((selector) => box.querySelector(selector));
  condition.append(...conditions.map((name) => new Option(CONDITIONS[name] ?? name, name)));
  table.className = labels.length > MAX_COUNTED ? "dense" : "";

  function draw() {
    const given = [...labels, INVALID];
    const cells = labels.map(() => given.map(() => []));
    // An invalid answer is -1, which is the last column.
    for (const row of rowsOf(answers, condition.value)) cells[columns.label[row]].at(columns[score.value][row]).push(row);
    const heading = (name, scope) => element("th", { scope, title: name }, element("span", { textContent: name }));
    const body = cells.map((line, down) => {
      const total = line.reduce((sum, rows) => sum + rows.length, 0);
      return element("tr", {}, heading(labels[down], "row"), ...line.map((rows, across) => {
        const share = Math.round((100 * rows.length) / (total || 1));
        const pair = `label ${labels[down]}, answer ${given[across]}`;
        const cell = element("td", { className: down === across ? "right" : "", title: `${pair}: ${counted(rows.length)}` });
        Object.assign(cell.style, { background: HEAT[share], color: share > 72 ? "white" : "" });
        const title = `${box.dataset.title} · ${condition.selectedOptions[0].text} · ${pair}`;
        const onclick = () => showAnswers(answers, rows, score.value, title);
        if (rows.length) cell.append(element("button", { textContent: counted(rows.length), onclick }));
        return cell;
      }));
    });
    const corner = element("th", { className: "corner", textContent: "Label ↓  Answer →" });
    const head = element("tr", {}, corner, ...given.map((name) => heading(name, "col")));
    table.replaceChildren(element("thead", {}, head), element("tbody", {}, ...body));
  }

  box.addEventListener("input", draw);
  draw();
}

document.getElementById("raw").addEventListener("click", ({ target, clientX, clientY }) => {
  const { left, right, top, bottom } = target.getBoundingClientRect();
  if (target.id === "raw" && (clientX < left || clientX > right || clientY < top || clientY > bottom)) target.close();
});
