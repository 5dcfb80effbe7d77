// The colocalisation report: a searchable table of pairs, and the view of one pair.

const run = await unpackBlock("run").json();
const { info } = run;
const SEARCHED_FIELDS = ["other_trait", "source", "trait", "locus", "lead", "other_lead", "shared_lead"];
const FILTER_NAMES = ["q", "verdict", "top"];
// `index` identifies a pair's data block and its pairs of signals.
const pairs = convertColumnsToRows(run.pairs).map((pair, index) => ({
  ...pair, index, searchText: SEARCHED_FIELDS.map((field) => pair[field] ?? "").join("\n").toLowerCase(),
}));
const signalPairs = convertColumnsToRows(run.signal_pairs);

// The fragment names a pair by its key, so that a link outlives a change of the table's order.
const selectPair = (pair) => ({
  locus: pair?.locus, source: pair?.source, trait: pair?.other_trait, region: pair?.other_locus, zoom: null,
});
const findPair = ({ locus, source, trait, region }) => pairs.find((pair) =>
  pair.locus === locus && pair.source === source && pair.other_trait === trait && pair.other_locus === region);

const formatRatio = (ratio, { effect_ratio_se: se }) => `${ratio.toPrecision(3)}${se === null ? "" : ` ± ${se.toPrecision(2)}`}`;
const formatVerdict = (verdict, { status }) =>
  (status === "tested" ? verdict : [verdict, createElement("small", {}, `(${status})`)]);

const createPairColumns = () => [
  defineColumn("Rank", "rank"),
  defineTextColumn("Trait", "other_trait", (name, pair) => createLink(name, selectPair(pair))),
  defineTextColumn("Source", "source"),
  defineColumn("Probability", "probability", formatProbability),
  ...(pairs.some((pair) => pair.q_value !== null) ? [defineColumn("q-value", "q_value", formatProbability)] : []),
  defineTextColumn("Verdict", "verdict", formatVerdict),
  defineTextColumn("Shared lead", "shared_lead"),
  defineColumn("Set size", "shared_size"),
  defineTextColumn("Direction", "direction"),
];
const openPair = (pair) => navigate(selectPair(pair));
const getGenomeOrder = ({ chromosome, start }) => (Number(chromosome) || 100) * 1e10 + (start ?? 0);
const pairTable = createTable("pairs", [defineTextColumn("Locus", "locus", String, { key: getGenomeOrder }), ...createPairColumns()], {
  onSort: (sort) => navigate({ sort, page: null }),
  onPage: (page) => navigate({ page: page ? page + 1 : null }),
  onSelect: openPair,
});
const locusTable = createTable("locus-pairs", createPairColumns(), { onSelect: openPair });
const signalPairTable = createTable("signal-pairs", [
  defineTextColumn("GWAS lead", "lead"),
  defineColumn("Chance that it is real", "chance", formatProbability),
  defineTextColumn("Other lead", "other_lead"),
  defineColumn("Chance that it is real", "other_chance", formatProbability),
  defineColumn("Probability", "probability", formatProbability),
  defineColumn("H3", "h3", formatProbability),
  defineColumn("H4", "h4", formatProbability),
  defineTextColumn("Direction", "direction"),
  defineColumn("Effect ratio", "effect_ratio", formatRatio),
]);
const memberTable = createTable("members", [
  defineTextColumn("Variant", "id"),
  defineColumn("Position", "position"),
  defineColumn("Probability", "probability", formatProbability),
]);

// A word is a chromosome, a position as CHR:POS, or part of a name or of a lead's id.
function matchesWord(pair, word) {
  const [, prefix, chromosome, position] = /^(chr)?(\d+|[xy])(?::(\d[\d,]*))?$/.exec(word) ?? [];
  if (!prefix && !position) return pair.searchText.includes(word);
  const basePair = Number(position?.replaceAll(",", ""));
  return pair.chromosome?.toLowerCase() === chromosome && (!position || (pair.start <= basePair && basePair <= pair.end));
}

let listed = { filters: null, rows: [] };

function showOverview(view) {
  const filters = JSON.stringify(FILTER_NAMES.map((name) => view[name]));
  if (filters !== listed.filters) {
    const words = (view.q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const rows = pairs.filter((pair) => (!view.verdict || pair.verdict === view.verdict) && (!view.top || pair.rank === 1)
      && words.every((word) => matchesWord(pair, word)));
    listed = { filters, rows };
  }
  for (const name of FILTER_NAMES) getElement("filters")[name].value = view[name] ?? "";
  const pageIndex = Math.min(Number.parseInt(view.page, 10) || 1, Math.ceil(listed.rows.length / PAGE_LENGTH)) - 1;
  pairTable.setRows(listed.rows, view.sort ?? "", Math.max(pageIndex, 0));
  const total = Object.values(info.verdicts).reduce((sum, count) => sum + count, 0);
  const omission = total > pairs.length ? ` Only the ${formatNumber(pairs.length)} most probable are searched; pairs.tsv has all.` : "";
  getElement("listing").textContent =
    `${formatNumber(listed.rows.length)} of ${formatCount(total, "pair")}, by ${pairTable.describeOrder() || "probability"}.${omission}`;
}

function describeAnswer(pair) {
  if (pair.probability === null) return [createElement("b", {}, "Cannot tell"), `: ${pair.status}.`];
  const sentences = [
    `: the probability of a shared cause is ${formatProbability(pair.probability)}.`,
    `It is ${formatProbability(pair.probability_low_prior)} at a tenth of the prior odds of sharing, and`,
    `${formatProbability(pair.probability_high_prior)} at ten times them.`,
    `The traits have ${formatCount(pair.n_common, "variant")} in common.`,
    pair.direction && `If it is shared, an allele moves them in ${pair.direction === "same" ? "the same direction" : "opposite directions"}.`,
    pair.shared_samples && "The studies share samples, which can favour sharing.",
  ];
  return [createElement("b", {}, pair.verdict[0].toUpperCase() + pair.verdict.slice(1)), sentences.filter(Boolean).join(" ")];
}

async function showPair(pair, view, isNew) {
  const tracks = getElement(`data-pair-${pair.index}`) && await unpackBlock(`pair-${pair.index}`).json();
  bindLink(getElement("to-overview"), selectPair(null));
  if (isNew) {
    getElement("pair-title").textContent = `${pair.trait} and ${pair.other_trait} (${pair.source}) at ${pair.locus}`;
    getElement("pair-answer").replaceChildren(...describeAnswer(pair));
    getElement("pair-figure").hidden = !tracks;
    getElement("no-figure").hidden = Boolean(tracks) || pair.probability === null;
    const showRows = (id, table, rows) => {
      getElement(id).hidden = !rows.length;
      table.setRows(rows);
    };
    showRows("signal-pairs-section", signalPairTable, signalPairs.filter((row) => row.pair === pair.index));
    showRows("members-section", memberTable, tracks ? convertColumnsToRows(tracks.shared_set) : []);
    locusTable.setRows(pairs.filter(({ locus }) => locus === pair.locus));
  }
  if (!tracks) return;
  await drawTracks(tracks, pair.chromosome, parseRange(view.zoom), run);
  bindZoomToAddress("tracks", "zoom");
  getElement("tracks").removeAllListeners("plotly_doubleclick");
  getElement("tracks").on("plotly_doubleclick", () => navigate({ zoom: null }));
}

let shownPair = null;

async function renderView() {
  const view = readAddress();
  const pair = findPair(view) ?? null;
  const isNew = pair !== shownPair;
  shownPair = pair;
  getElement("notice").hidden = Boolean(pair) || !view.locus;
  getElement("overview").hidden = Boolean(pair);
  getElement("pair").hidden = !pair;
  await (pair ? showPair(pair, view, isNew) : showOverview(view));
  document.title = getElement(pair ? "pair-title" : "title").textContent;
  if (!isNew) return;
  getElement(pair ? "pair-title" : "title").focus({ preventScroll: true });
  scrollTo(0, 0);
}

let renderQueue = Promise.resolve();

// Drawing is asynchronous, so each render waits for the one before it.
function render() {
  document.body.setAttribute("aria-busy", true);
  const current = renderQueue.then(renderView).catch(reportError).then(() => {
    if (current === renderQueue) document.body.setAttribute("aria-busy", false);
  });
  renderQueue = current;
}

function initialisePage() {
  const { gwas, others, settings, sources, versions, failures } = info;
  getElement("title").textContent = `Colocalisation of ${gwas.name}`;
  const otherNames = others.length > 3 ? formatCount(others.length, "source") : others.map(({ name }) => name).join(", ");
  getElement("source").textContent = `With ${otherNames} · fastcov ${versions.fastcov}`;
  getElement("summary").append(...run.sentences.map((sentence) => createElement("li", {}, sentence)));
  getElement("failures").append(...Object.entries(failures)
    .map(([part, reason]) => createElement("p", { className: "error" }, `${part} failed, so its pairs are missing: ${reason}`)));
  getElement("settings").textContent = JSON.stringify({ settings, sources, gwas, others, versions }, null, 2);
  const form = getElement("filters");
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = form.onchange = ({ target }) => navigate({ [target.name]: target.value, page: null }, target.name);
  form.onreset = () => navigate({ q: null, verdict: null, top: null, page: null });
  addExportButtons("pairs-tools", pairTable, {
    fields: Object.keys(run.pairs), idField: "other_trait", idsName: "traits", getFileName: () => buildFileName(gwas.name, "pairs"),
  });
  const getPairName = (suffix) => buildFileName(shownPair.locus, shownPair.other_trait, suffix);
  addExportButtons("members-tools", memberTable, {
    fields: ["id", "position", "probability"], idField: "id", idsName: "ids", getFileName: () => getPairName("shared-set"),
  });
  addSaveButtons("tracks", () => getPairName("tracks"));
}

initialisePage();
render();
