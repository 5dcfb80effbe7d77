// The data of the whole run, which every view of its report reads.

const run = await unpackBlock("run").json();
const { info, colours } = run;
const signals = convertColumnsToRows(run.signals);
const allLoci = convertColumnsToRows(run.loci);
// The loci that have a signal, by name. `index` identifies a locus's data blocks.
const loci = new Map(allLoci.filter((locus) => locus.n_signals).map((locus, index) => [locus.locus, { ...locus, index, signals: [] }]));
signals.forEach((signal, index) => {
  Object.assign(signal, { index, codes: signal.flags?.split(",") ?? [] });
  loci.get(signal.locus).signals.push(signal);
});
const possibleSignals = [...loci.values()].flatMap((locus) => {
  locus.possible = run.possible[locus.index].map((signal) => ({ ...signal, locus: locus.locus, isPossible: true }));
  return locus.possible;
});

const SET_LABELS = { corrected: "corrected", standard: "standard", ...(info.study_wide && { study_wide: "study-wide" }) };
const CONDITIONAL_FOOTNOTE = "* Probabilities and PIPs hold only if the cause is among the listed variants.";
const getSignalColour = (signal) => colours.signals[(signal.signal - 1) % colours.signals.length];
// Rounded down, as in loci.tsv, so that a chance short of the target never reads as the target.
const formatChance = (chance) => `${Math.floor(100 * chance)}%`;
// Changes to the URL fragment, for `navigate` or `createLink`.
const selectSignal = (signal, variant) => ({ signal, variant });
const selectLocus = (locus, signal, variant) => ({ locus, zoom: null, ...selectSignal(signal, variant) });
