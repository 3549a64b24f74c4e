"""The learners' counterparts for a target of classes, under the same names.

Each serves all the classes at once. Its estimate's mean is (rows, classes): rough probabilities,
which the vote calibrates. Its influence is the weight that it puts on each sample's class.
"""
