"""Harbor's task folders: Terminal-Bench 2, SkillsBench, and what Harbor's adapters write."""
