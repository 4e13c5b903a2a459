"""Which profiles of political views went with a vote for Dole in 1996, given age, education and income?

Profile regression, as for cases and controls: the views are the exposures, and Dole's voters are the cases.
"""

import common
import numpy as np
import rpmx
from rpmx import outcomes, similarities

CONFOUNDERS = {"age": "Age, by\n10 years", "educ": "Education,\nby level", "income": "Income,\nby band"}
PROFILES = {
    "vote=1": "Probability of\nvoting for Dole",
    "selfLR": "Own position\n(1 left, 7 right)",
    "ClinLR": "Clinton's position,\nas they see it",
    "DoleLR": "Dole's position,\nas they see it",
}

path = common.figure_path("case_control", __doc__)
voters = common.read("anes96")
voters = voters.with_columns(voters["age"] / 10)
model = rpmx.profile_regression(
    outcomes.Binary("vote", confounders=list(CONFOUNDERS)),
    ["selfLR", "ClinLR", "DoleLR"],
    # A fixed variance keeps clusters from closing in on single points of a seven-point scale.
    continuous=similarities.Normal(),
)
fit = model.fit(voters, thin=3, **common.SAMPLING)
print(fit.summary())

figure, axes = common.panels([[*PROFILES, "odds"]], (11, 3.4))
figure.suptitle("Profiles of voters, with 90% intervals")
common.cluster_profiles(axes, fit.clusters(), PROFILES)
for name in ("selfLR", "ClinLR", "DoleLR"):
    axes[name].set(xlim=(1, 7), xticks=range(1, 8))
# Every cluster shares the confounders' coefficients, so any profile gives them.
shared = fit.coefficients(voters[:1]).tail(len(CONFOUNDERS))
labels = [CONFOUNDERS[term] for term in shared["term"]]
axes["odds"].axvline(1, color="0.7", linewidth=0.8)
axes["odds"].hlines(labels, np.exp(shared["lower"]), np.exp(shared["upper"]), color=common.COLOURS[0])
axes["odds"].plot(np.exp(shared["mean"]), labels, "o", color=common.COLOURS[0])
axes["odds"].set(xlabel="Confounders'\nodds ratios", ylim=(-0.5, 2.5))
common.save(figure, path)
