"""A labelled table as a German spreadsheet saves it, sorted by its target."""

import numpy as np

PATIENT_COUNT = 300
FIRST_LINE = 4


def is_ill(dose):
    return dose >= 200


def make_clinic_csv():
    """Each row's dose is unique, so a public row can be traced to its line and its label."""
    weights = np.random.default_rng(0).uniform(50, 100, PATIENT_COUNT)
    lines = ["Klinik Süd, Export vom 1. März;;;;;", ";;;;;", "Name;Ward;Dose;Weight;Outcome;Billed"]
    for row, weight in enumerate(weights):
        outcome = ("ill", "Ill ")[row % 7 == 0] if is_ill(row) else "well"
        cells = [
            f"Person {'abc'[row % 3]} é",
            f"w{row % 30}",
            row,
            f"{weight:.2f}".replace(".", ","),
        ]
        lines.append(";".join(map(str, [*cells, outcome, int(is_ill(row))])))
    lines += [";;;;;", "Person a é;w1;-1;70,00;;0"]
    return "\r\n".join(lines).encode("utf-8-sig")
