// What a run of QTLs adds: every phenotype's test, and a phenotype by the genotype of a signal's lead.

const MAX_LISTED_PHENOTYPES = 5;
const phenotypes = run.phenotypes ? convertColumnsToRows(run.phenotypes) : [];
const phenotypesByTrait = new Map(phenotypes.map((phenotype) => [phenotype.trait, phenotype]));

// The P of the line in a locus's plots.
const getLocusThreshold = (data) => phenotypesByTrait.get(data.signals[0].trait)?.nominal_threshold ?? run.threshold;

function describePhenotype({ trait, status, p, q }) {
  const formatValue = (value) => (value ? `= ${value.toPrecision(2)}` : "< 1e-300");
  return p === null ? `${trait} was not tested: ${status}.` : `${trait} is ${status}: gene-level P ${formatValue(p)}, q ${formatValue(q)}.`;
}

// A phenotype that was not fine-mapped has no signal for a search to find.
function describeUnmappedPhenotypes(query) {
  const word = query?.trim().toLowerCase();
  const matches = phenotypes.filter(({ trait, status }) => word && status !== "significant" && trait.toLowerCase().startsWith(word));
  return matches.length > MAX_LISTED_PHENOTYPES ? `${formatNumber(matches.length)} matching phenotypes were not fine-mapped.`
    : matches.map(describePhenotype).join(" ");
}

function drawGenotypeClasses(signal) {
  const { effect_allele: effect, other_allele: other, genotype_classes: classes } = signal, color = getSignalColour(signal);
  const names = [[other, other], [other, effect], [effect, effect]].map((alleles) => escapeMarkup(alleles.join("/")));
  const boxes = classes.map((genotypeClass, x) => ({ ...genotypeClass, x })).filter(({ quartiles }) => quartiles);
  const getQuartiles = (index) => boxes.map(({ quartiles }) => quartiles[index]);
  return drawChart("genotype-classes", [{
    type: "box", x: boxes.map(({ x }) => x), q1: getQuartiles(0), median: getQuartiles(1), q3: getQuartiles(2),
    width: 0.5, whiskerwidth: 0, line: { color }, fillcolor: `${color}40`, hoverinfo: "y",
  }], {
    height: 310,
    xaxis: createAxis(`Genotype at ${signal.lead}`, {
      range: [-0.6, 2.6], tickvals: [0, 1, 2], fixedrange: true,
      ticktext: names.map((name, index) => `${name}<br>n = ${formatNumber(classes[index].sample_count)}`),
    }),
    yaxis: createAxis("Adjusted phenotype", { fixedrange: true }),
  });
}
