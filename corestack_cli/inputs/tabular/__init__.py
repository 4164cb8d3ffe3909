"""Binary, multiclass, multilabel and regression: from files, arrays or a store to a pool."""
