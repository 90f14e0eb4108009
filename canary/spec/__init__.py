"""What users write: profile, scenario and baseline, and the loaders that refuse a wrong one."""
