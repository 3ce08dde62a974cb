"""A ridgelet network: one or two hidden *stages* of wavelets along learnt directions, plus a line.

The directions are trained by Adam under L½ penalties, which switch off nodes and inputs. The fitted
layer is the mean of the fold models. The paper's search for directions, a particle swarm whose
output weights are solved for, is in `paper.rl_elm`.

Read in this order:

1. `layer`, `onnx`: how a fitted network predicts.
2. `fitting`: the whole procedure. `inputs` scales what it is given.
3. `fold_model`, `adam`: the training of one fold model, and its compiled steps.
4. `polishing`, `pruning`: two further steps for a network of one stage.
"""
