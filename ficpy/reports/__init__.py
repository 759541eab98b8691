"""Self-contained HTML reports, from tables, sentences and plots that a result hands over."""
