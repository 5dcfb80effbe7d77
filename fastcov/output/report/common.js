// Helpers for any page. A page's scripts are concatenated into one module, which sets user text only as text nodes.

const getElement = (id) => document.getElementById(id);

function createElement(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const createButton = (text, onclick) => createElement("button", { type: "button", onclick }, text);

// Returns a Response with the content of the data block `name`.
function unpackBlock(name, type = "application/json") {
  const text = atob(getElement(`data-${name}`).textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream, { headers: { "Content-Type": type } });
}

const importLibrary = async (name) => import(URL.createObjectURL(await unpackBlock(name, "text/javascript").blob()));
const [{ jQuery }] = await Promise.all([importLibrary("itables"), importLibrary("plotly")]);

function convertColumnsToRows(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, index) => {
    const row = {};
    for (const name of names) row[name] = columns[name][index];
    return row;
  });
}

const NUMBER_FORMAT = new Intl.NumberFormat("en");
const formatNumber = (value) => NUMBER_FORMAT.format(value);
const formatCount = (value, noun) => `${formatNumber(value)} ${noun}${value === 1 ? "" : "s"}`;
const formatProbability = (value) => (value >= 0.001 || !value ? value.toFixed(3) : value.toExponential(1));
const formatPercent = (value) => `${(100 * value).toFixed(1)}%`;
const createFixedFormatter = (digits) => (value) => value.toFixed(digits);
const findMax = (values, minimum = -Infinity) => values.reduce((a, b) => Math.max(a, b ?? minimum), minimum);
const findMin = (values) => -findMax(values.map((value) => -value));
const buildFileName = (...parts) => parts.join("-").replace(/[^\w.-]+/g, "_");
