"""The parts of `real_projects.py`: drawing releases, installing them and running plain tools."""
