#!/bin/sh
if grep -qx hello greeting.txt; then echo 1; else echo 0; fi >"$REWARD_DIR/reward.txt"
