"""A benchmark's data folder: questions, references and views, validated once, on entry."""

from earthrecord.data.benchmark import Benchmark
from earthrecord.data.folder import view_dir
from earthrecord.data.questions import VERSIONS, Question, load_questions
from earthrecord.data.references import load_references

__all__ = ["VERSIONS", "Benchmark", "Question", "load_questions", "load_references", "view_dir"]
