// One job is chosen at a time. Exhibits that belong to other jobs are hidden.

const JOBS = {{ choices|tojson }};
const FIELDS = ["model", "settings", "aspect", "seed"];
const MAX_LINKS = 6;
const chooser = document.getElementById("chooser");
let chosen;

function choose(number) {
  chosen = JOBS[number];
  let candidates = JOBS;
  for (const field of FIELDS) {
    const select = chooser.elements[field];
    const values = [...new Set(candidates.map((job) => job[field]))];
    select.replaceChildren(...values.map((value) => new Option(value, value, false, value === chosen[field])));
    select.parentElement.hidden = JOBS.every((job) => job[field] === chosen[field]);
    candidates = candidates.filter((job) => job[field] === chosen[field]);
  }
  for (const exhibit of document.querySelectorAll("[data-jobs]")) {
    exhibit.hidden = !belongs(exhibit, number);
    if (exhibit.hidden || exhibit.started) continue;
    exhibit.started = true;
    const image = exhibit.querySelector("[data-svg]");
    if (image) unpack(image.dataset.svg).then((svg) => (image.src = `data:image/svg+xml,${encodeURIComponent(svg)}`));
    if (exhibit.matches(".viewer")) startViewer(exhibit);
    if (exhibit.matches(".confusion")) startConfusion(exhibit);
  }
  for (const chapter of document.querySelectorAll(".chapter")) {
    chapter.querySelector(".nothing").hidden = Boolean(chapter.querySelector(".exhibit:not([hidden])"));
  }
}

// Takes the job that has this value and keeps most of the last choice, and leaves the chapter being read in place.
chooser.addEventListener("input", ({ target: { name, value } }) => {
  const likeness = (job) =>
    job[name] !== value ? -1 : FIELDS.reduce((sum, field) => 2 * sum + (job[field] === chosen[field]), 0);
  const likenesses = JOBS.map(likeness);
  const reading = [...document.querySelectorAll("main > section")].find((s) => s.getBoundingClientRect().bottom > 200);
  const before = reading.getBoundingClientRect().top;
  choose(likenesses.indexOf(Math.max(...likenesses)));
  scrollBy(0, reading.getBoundingClientRect().top - before);
});

document.addEventListener("click", (event) => {
  const { job, condition, score } = event.target.closest("a[data-job]")?.dataset ?? {};
  if (condition) {
    event.preventDefault();
    openAnswers(job, condition, score);
  } else if (job) choose(Number(job));
});

// Where a chapter has nothing on the chosen job, it leads to the first few that it has.
const varying = ["aspect", "model", "settings", "seed"].filter((field) => JOBS.some((job) => job[field] !== JOBS[0][field]));
for (const chapter of document.querySelectorAll(".chapter")) {
  const owners = new Set([...chapter.querySelectorAll("[data-jobs]")].flatMap(jobsOf));
  const links = [...owners].slice(0, MAX_LINKS).map((job) => {
    const link = element("a", { href: `#${chapter.id}`, textContent: varying.map((field) => JOBS[job][field]).join(" · ") });
    link.dataset.job = job;
    return link;
  });
  const parted = links.flatMap((link) => ["; ", link]).slice(1);
  chapter.querySelector(".nothing span").append(...parted, owners.size > MAX_LINKS ? "; and more." : ".");
}

chooser.hidden = JOBS.length < 2;
if (JOBS.length) choose({{ numbers.get(first, 0) }});
