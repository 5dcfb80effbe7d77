"""A GWAS against other runs and published Bayes factors, as one job that resumes."""
