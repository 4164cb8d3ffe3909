"""Binary, multiclass, multilabel and regression: guess, load and check, from files, arrays or a store."""
