"use strict";
// A model's or a user's text reaches the page through textContent alone.

const HEAT = {{ style.HEAT_SCALE|tojson }};
const NO_DATA = {{ style.NO_DATA_COLOR|tojson }};

async function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function unpack(base64) {
  return JSON.parse(new TextDecoder().decode(await inflate(base64)));
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function jobsOf(exhibit) {
  return exhibit.dataset.jobs.trim().split(" ");
}

function belongs(exhibit, job) {
  return jobsOf(exhibit).includes(String(job));
}
