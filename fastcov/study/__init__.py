"""The simulation lab: experiments that test fastcov's calibration against independently simulated ground truth."""

from fastcov.study.design import Design
from fastcov.study.haplotypes import simulate_haplotypes
from fastcov.study.lab import STUDIES, StudyOutput, run_study

__all__ = ["STUDIES", "Design", "StudyOutput", "run_study", "simulate_haplotypes"]
