// The search box and the filters: which signals they select, and which variants match.

const POSITION_PATTERN = String.raw`(\d+(?:\.\d+)?)(?:([km])b?p?|bp)?`;
const REGION_PATTERN = new RegExp(String.raw`^(?:(?:chr)?([\w.]+):)?${POSITION_PATTERN}(?:(?:[-–]|\.\.)${POSITION_PATTERN})?$`);
const UNITS = { k: 1e3, m: 1e6 };
let searchIndex = null;

// For each signal and possible signal, the `ids`, `positions` and `set_masks` of its lead and its sets' members.
function loadSearchIndex() {
  const allSignals = [...signals, ...possibleSignals];
  searchIndex ??= unpackBlock("members").json().then((entries) => entries.map((entry, index) => ({
    ...entry,
    signal: allSignals[index],
    lowerCaseIds: entry.ids.map((id) => id.toLowerCase()),
  })));
  return searchIndex;
}

// Returns a match for each variant of the index `entries` for which `isMatch(entry, row)` holds.
function findVariants(entries, isMatch) {
  const variants = [];
  for (const entry of entries) {
    entry.ids.forEach((id, row) => {
      if (!isMatch(entry, row)) return;
      const sets = run.set_names.filter((_, bit) => entry.set_masks[row] & (1 << bit));
      variants.push({ id, position: entry.positions[row], sets, owner: entry.signal });
    });
  }
  return { variants, signals: variants.map(({ owner }) => owner) };
}

const findById = (entries, id) =>
  findVariants(entries.filter(({ lowerCaseIds }) => lowerCaseIds.includes(id)), ({ lowerCaseIds }, row) => lowerCaseIds[row] === id);

const isOnChromosome = (locus, name) =>
  !name || [name.replace(/^0+/, ""), { 23: "x", m: "mt" }[name]].includes(locus.chromosome?.toLowerCase());

// The members in a region, or else the signals whose locus overlaps it.
function* generateRegionMatches([text, chromosome, from, fromUnit, to, toUnit], entries) {
  const end = Math.round((to ?? from) * (UNITS[to ? toUnit : fromUnit] ?? 1));
  const scaledStart = from * (UNITS[fromUnit ?? toUnit] ?? 1);
  const start = Math.round(scaledStart <= end ? scaledStart : from);
  const overlapping = entries.filter(({ signal }) => {
    const locus = loci.get(signal.locus);
    return isOnChromosome(locus, chromosome) && locus.start <= end && locus.end >= start;
  });
  yield findVariants(overlapping, ({ positions }, row) => positions[row] >= start && positions[row] <= end);
  yield { signals: overlapping.map(({ signal }) => signal), note: `No set has a member at ${text}, so the signals of its locus are listed.` };
}

// A partial match must not split a number: "il2" is no part of "il23r".
function containsTerm(name, term) {
  const isSplit = (left, right) => /^\d\d$/.test(left.slice(-1) + right.slice(0, 1));
  const parts = name.split(term);
  return parts.slice(1).some((suffix, index) => !isSplit(parts[index], term) && !isSplit(term, suffix));
}

// Interpretations of `term`, in order of precedence: a whole id, a name, a chromosome, a region, and part of a name.
function* generateMatches(term, entries) {
  const getNames = (signal) => [signal.locus, signal.trait, signal.nearest_gene].map((name) => name?.toLowerCase() ?? "");
  const getFlagNames = ({ codes }) => codes.flatMap((code) => [code, run.flag_labels[code].toLowerCase()]);
  const byId = findById(entries, term);
  yield { ...byId, signals: [...byId.signals, ...signals.filter((signal) => getNames(signal).includes(term))] };
  const chromosome = term.match(/^(?:chr)?(\d\d?|x|y|mt?):?$/) ?? term.match(/^chr(\w+):?$/);
  if (chromosome) yield { signals: signals.filter((signal) => isOnChromosome(signal, chromosome[1])) };
  if (chromosome && /^(chr)?\d/.test(term)) return;
  const region = term.replace(/[,\s]/g, "").match(REGION_PATTERN);
  if (region) yield* generateRegionMatches(region, entries);
  yield {
    signals: signals.filter((signal) => [...getNames(signal), ...getFlagNames(signal)].some((name) => containsTerm(name, term))),
    note: `Listed for “${term}” are the signals with it in their locus, trait, gene or flags.`,
  };
}

function findFirstMatch(term, entries) {
  for (const match of generateMatches(term.toLowerCase(), entries)) if (match.signals.length) return match;
  return null;
}

// A query that has no match as a whole is split into terms, as when a list of ids is pasted.
async function searchSignals(query) {
  const entries = await loadSearchIndex();
  const wholeMatch = findFirstMatch(query, entries);
  const terms = wholeMatch ? [query] : [...new Set(query.split(/[\s;]+|,(?!\d{3}(?!\d))/).filter(Boolean))];
  const termMatches = wholeMatch ? [wholeMatch] : terms.map((term) => findFirstMatch(term, entries));
  const matches = termMatches.filter(Boolean);
  const matchedSignals = new Set(matches.flatMap((match) => match.signals));
  const unmatchedTerms = terms.filter((_, index) => !termMatches[index]);
  return {
    signals: signals.filter((signal) => matchedSignals.has(signal)),
    variants: matches.flatMap((match) => match.variants ?? []),
    notes: [
      unmatchedTerms.length && `In no set, and not a signal’s locus, trait or gene: ${unmatchedTerms.join(", ")}.`,
      ...matches.map(({ note }) => note),
    ].filter(Boolean),
  };
}

// "96", "96%" and "0.96" are all 0.96. Returns NaN if `text` is no probability.
function parseProbability(text) {
  const [, digits, percentSign] = text.replace(",", ".").match(/^\s*([\d.e-]+)\s*(%?)\s*$/i) ?? [];
  const value = percentSign || digits > 1 ? Number((digits / 100).toPrecision(12)) : Number(digits);
  return value >= 0 && value <= 1 ? value : NaN;
}

// Returns the `signals` that pass the search and every filter, the `variants` that match, and `notes` for the reader.
async function filterSignals({ q, flag, size, probability, pip }) {
  const result = q?.trim() ? await searchSignals(q.trim()) : { signals, variants: [], notes: [] };
  const hasFlag = (codes) => (flag === "none" ? !codes.length : flag === "any" ? codes.length : codes.includes(flag));
  const [minProbability, minPip] = [probability, pip].map((text) => text && parseProbability(text));
  for (const text of [probability, pip].filter((text) => text && Number.isNaN(parseProbability(text)))) {
    result.notes.push(`“${text}” is not a probability, and is ignored. Type one such as 96% or 0.96.`);
  }
  const isSelected = (signal) =>
    (!flag || hasFlag(signal.codes)) && (!size || signal.corrected_size <= size) &&
    (!minProbability || signal.corrected_probability >= minProbability) && (!minPip || (signal.pip ?? signal.pp) >= minPip);
  return { ...result, signals: result.signals.filter(isSelected) };
}
