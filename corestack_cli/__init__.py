"""Turn many models' out-of-fold predictions into the best ensemble they allow."""
