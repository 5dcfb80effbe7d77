// The view of the whole run: its summary and its table of signals.

const FILTERS = ["q", "flag", "size", "probability", "pip"];
const TARGET_PERCENT = `${Number((100 * info.settings.coverage).toFixed(3))}%`;
const getConditionalMark = (signal) => (signal.conditional ? "*" : "");
const appendConditionalMark = (format) => (value, row) => format(value) + getConditionalMark(row);
const createFlagBadges = (codes) => codes.map((code) => createElement("span", { className: "flag", title: code }, run.flag_labels[code]));

const selectMatch = ({ id, owner }) => selectLocus(owner.locus, owner.signal, id);

// A signal that was found through a member opens at that member's row.
function selectListedSignal(signal) {
  const match = filterResult.variants.find(({ owner }) => owner === signal);
  return match ? selectMatch(match) : selectLocus(signal.locus, signal.signal);
}

function describeMembership({ sets, owner }) {
  if (!sets.length) return "none, though it is the lead";
  if (owner.isPossible) return `set of a possible signal (${formatChance(owner.chance)} chance)`;
  return sets.map((set) => SET_LABELS[set]).join(", ") + (sets.includes("corrected") ? "" : ` (not the corrected set)`);
}

const createMatchTable = () => createTable("matches", [
  defineTextColumn("Matching variant", "id", (id, match) => createLink(id, selectMatch(match))),
  defineColumn("Position", "position"),
  defineTextColumn("In which sets", "membership"),
  defineTextColumn("Locus", "locus"),
  defineColumn("Signal", "signal"),
  defineTextColumn("Lead", "lead"),
], { onSelect: (match) => navigate(selectMatch(match)) });

// A set's size, with its probability beside it.
const defineSetColumn = (title, set) => defineColumn(title, `${set}_size`, (size, signal) => {
  const probability = signal[`${set}_probability`];
  return [formatNumber(size), probability === null ? "" : createElement("small", {}, `(${formatPercent(probability)}${getConditionalMark(signal)})`)];
});

function defineSignalColumns({ inLocus }) {
  const createSwatch = (signal) => createElement("span", { className: "swatch", style: `background: ${getSignalColour(signal)}` });
  const formatGene = (name, { gene_distance: distance }) => [createElement("i", {}, name), distance ? createElement("small", {}, `${formatNumber(Math.ceil(distance / 1000))}\u00a0kb`) : ""];
  return [
    !inLocus && defineTextColumn("Locus", "locus", String, { key: (signal) => signal.index }),
    defineColumn("Signal", "signal", (number, signal) => (inLocus ? [createSwatch(signal), number] : number)),
    defineTextColumn("Lead", "lead", (lead, signal) => createLink(lead, inLocus ? selectSignal(signal.signal) : selectListedSignal(signal))),
    defineTextColumn("Flags", "codes", createFlagBadges, { key: (signal) => signal.codes.length }),
    inLocus && defineColumn("Position", "position"),
    info.genes && defineTextColumn("Nearest gene", "nearest_gene", formatGene),
    defineColumn("P", "marginal_p", String, { key: (signal) => -signal.marginal_neg_log10_p }),
    inLocus && defineColumn("Conditional P", "conditional_p", (p, signal) => (signal.given ? p : "–"), { key: (signal) => -signal.neg_log10_p }),
    defineColumn("Lead’s PIP", "pip", appendConditionalMark(formatProbability)),
    defineColumn("Set size", "corrected_size"),
    info.summary.untested_variants && defineColumn("Untested", "corrected_untested"),
    defineColumn("Probability", "corrected_probability", appendConditionalMark(formatPercent)),
    defineColumn("Purity", "corrected_purity", createFixedFormatter(2)),
    defineSetColumn("Standard set", "standard"),
    info.study_wide && defineSetColumn("Study-wide set", "study_wide"),
  ].filter(Boolean);
}

const SIGNAL_ROW_OPTIONS = {
  getRowClass: (signal) => (signal.codes.length ? "flagged" : ""),
  getFootnote: (rows) => (rows.some((row) => row.conditional) ? CONDITIONAL_FOOTNOTE : ""),
};

const getInputNames = () => (info.inputs.studies ?? [info.inputs]).map(({ sumstats }) => sumstats.name).join(", ");

function showHeader() {
  const { inputs, read, settings, summary, versions, genes } = info;
  getElement("title").textContent = `Credible sets for ${getInputNames()}`;
  getElement("corrected-rule").textContent = `${settings.method === "selection" ? "their probability of holding a cause" : "their coverage over repeats"} reaches ${TARGET_PERCENT}`;
  getElement("key-terms").hidden = !signals.length;
  const traits = read.traits > 1 ? ` of ${formatCount(read.traits, "trait")}` : "";
  const panels = (inputs.studies ?? [inputs]).filter(({ panel }) => panel.length)
    .map(({ panel }) => `${panel[0].name}${panel.length > 3 ? " and others" : ""}`);
  const ld = panels.length ? `LD from ${panels.join(", ")}` : "no LD";
  const rows = inputs.studies ? "Each variant’s figures are from the study in which it is strongest"
    : `${formatCount(read.rows, run.phenotypes ? "test" : "row")}${traits} (${read.format})`;
  getElement("source").textContent = [rows, ld, genes && `genes from ${genes.name}`,
    `method “${settings.method}”`, `fastcov ${versions.fastcov}`].filter(Boolean).join(" · ");
  getElement("failure").hidden = !summary.loci.failed;
  getElement("failure").textContent = `${summary.loci.failed} of the loci failed. The reasons are below the table of signals.`;
  getElement("settings").textContent = JSON.stringify({ settings, inputs, read, versions }, null, 2);
}

function drawEffects({ effects, weights }) {
  return drawChart("effects", [{ type: "bar", x: effects, y: weights, hoverinfo: "x+y", marker: { color: colours.signals[0] } }],
    { height: 250, xaxis: createAxis("True effect, on the z scale"), yaxis: createAxis("Share of signals") });
}

function initialiseOverview() {
  const { summary, study_wide } = info, form = getElement("filters");
  getElement("summary").append(...run.sentences.map((sentence) => createElement("li", {}, sentence)));
  const others = allLoci.filter((locus) => !locus.n_signals);
  getElement("other-loci").hidden = !others.length;
  createTable("others", [defineTextColumn("Locus", "locus"), defineTextColumn("Status", "status"), defineTextColumn("Reason", "reason")]).setRows(others);
  getElement("study-wide").hidden = !study_wide;
  getElement("promise").textContent = study_wide && `of these ${formatNumber(study_wide.signals)} sets, ` +
    `${TARGET_PERCENT} or more are expected to hold their causal variant` +
    `${summary.conditional_signals ? ", if that of each signal marked * is among the listed variants" : ""}.`;

  getElement("genome").hidden = !run.chromosomes.length;
  getElement("manhattan").addEventListener("click", handleManhattanClick);
  getElement("manhattan-tools").append(createButton("Whole genome", () => navigate({ window: null })));
  addSaveButtons("manhattan", () => "manhattan", getInputNames, replacePathsWithMarkers);

  getElement("signals-section").hidden = !signals.length;
  form.flag.append(...Object.entries(run.flag_labels).map(([code, label]) => new Option(`${label} (${formatNumber(summary.flags[code])})`, code)));
  form.oninput = form.onchange = ({ target }) => navigate({ [target.name]: target.value, page: null }, target.type === "select-one" ? null : target.name);
  form.onreset = () => navigate(Object.fromEntries([...FILTERS, "sort", "page"].map((name) => [name, null])));
  const table = createTable("signals", defineSignalColumns({ inLocus: false }), {
    ...SIGNAL_ROW_OPTIONS,
    onSort: (sort) => navigate({ sort, page: null }),
    onPage: (page) => navigate({ page: page && page + 1 }),
    onSelect: (signal) => navigate(selectListedSignal(signal)),
  });
  addExportButtons("signals-tools", table, { fields: Object.keys(run.signals), idField: "lead", idsName: "leads", getFileName: () => "chosen-signals" });
  return table;
}

let signalTable = null;
let matchTable = null;
let filterResult = null;
let appliedFilters = null;

async function updateSignalTable(view) {
  signalTable ??= initialiseOverview();
  matchTable ??= createMatchTable();
  const filters = JSON.stringify(FILTERS.map((name) => view[name]));
  if (filters !== appliedFilters) {
    filterResult = await filterSignals(view);
    appliedFilters = filters;
    const { variants, notes } = filterResult;
    matchTable.setRows(variants.map((match) => {
      const { locus, signal, lead } = match.owner;
      return { ...match, locus, signal, lead, membership: describeMembership(match) };
    }));
    getElement("matches-section").hidden = !variants.length;
    Object.assign(getElement("search-notes"), { textContent: notes.join(" "), hidden: !notes.length });
  }
  signalTable.setRows(filterResult.signals, view.sort, Math.max(Math.floor(view.page) || 1, 1) - 1);
}

async function showOverview(view, hasChanged) {
  await updateSignalTable(view);
  for (const name of FILTERS) {
    const field = getElement("filters")[name], value = readAddress()[name] ?? "";  // typing may be ahead of this view
    if (field.value !== value) field.value = value;
  }
  const order = signalTable.describeOrder(), share = filterResult.signals.length < signals.length ? `${formatNumber(filterResult.signals.length)} of ` : "";
  getElement("listing").textContent = `${share}${formatCount(signals.length, "signal")}${order && `, sorted by ${order}`}. ` +
    `Size, probability and purity are the corrected set’s. ${describeUnmappedPhenotypes(view.q)}`.trimEnd();
  if (run.chromosomes.length && hasChanged(...FILTERS, "window")) await drawManhattan(filterResult.signals, parseRange(view.window));
  if (info.study_wide && hasChanged()) await drawEffects(info.study_wide);
}
