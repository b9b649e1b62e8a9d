"""Categorisation and localisation from image labels alone, with high-order features.

Sections and equations are those of "Weakly Supervised Object Recognition and Localization with
Invariant High Order Features" (Zhang and Chen, BMVC 2010).
"""
