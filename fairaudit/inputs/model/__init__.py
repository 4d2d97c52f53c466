"""The setting `model`: the audited model as a function of its inputs. It is never stored.

One rule serves every library: give the model its columns as they were, and take the output that
reproduces the score. `opening` and `onnx_model` find a model's inputs and outputs, `forms` lists
what its columns may have been, `candidates` puts those readings in order, and `agreement` compares
scores. `binding` finds the reading that gives the score, and `computing` settles one without it.
"""
