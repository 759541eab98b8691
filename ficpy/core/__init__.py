"""The local experiment that every model reduces to. Arrays only: no frames, formulas or R."""
