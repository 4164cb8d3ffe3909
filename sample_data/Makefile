# The stages as Make rules. Each manifest stands for its store, so only what is stale is rebuilt.
#
#   make                    # the multiclass sample, into out/multiclass
#   make TASK=regression

CORESTACK ?= corestack
TASK ?= multiclass
OUT ?= out/$(TASK)

.PHONY: all clean

all: $(OUT)/predictions.csv $(OUT)/preds.report.yaml

# The folder is a prerequisite too, so that removing a model's file counts as a change.
$(OUT)/preds.yaml: $(TASK)/oof $(wildcard $(TASK)/oof/*) $(TASK)/train.csv $(TASK)/costs.csv
	$(CORESTACK) oof $(TASK)/oof --labels $(TASK)/train.csv --costs $(TASK)/costs.csv -o $(OUT)/preds.zarr

$(OUT)/preds.pruned.yaml: $(OUT)/preds.yaml
	$(CORESTACK) prune $<

$(OUT)/preds.fit.yaml: $(OUT)/preds.pruned.yaml
	$(CORESTACK) fit $<

$(OUT)/preds.blend.yaml: $(OUT)/preds.fit.yaml
	$(CORESTACK) blend $<

$(OUT)/predictions.csv: $(OUT)/preds.blend.yaml $(wildcard $(TASK)/test/*)
	$(CORESTACK) predict $< $(TASK)/test -o $@

$(OUT)/preds.report.yaml: $(OUT)/preds.blend.yaml
	$(CORESTACK) report $< --html $(OUT)/report.html

clean:
	rm -rf out
