"""Model files as earlier versions wrote them."""

from polarlab.processing.demosaic.model import Model, Priors, load_model


def save_without_network(path):
    priors = {colours: Priors(each.covariance, each.dictionaries) for colours, each in load_model().priors.items()}
    Model("filters and dictionaries alone", priors).save(path)
    return path
