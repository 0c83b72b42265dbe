# INVENTORY, K3S_RELEASE and the peers' variables reach the Python behind each target through the environment.
# A distribution's Python is built with optimizations that pyenv's lacks, and Ansible runs a quarter faster on it.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
VENV := .venv/bin/python

.PHONY: help setup cluster down test test-all scenarios bench release lint unit plays api packaging molecule

help:
	@echo "make cluster                 a cluster of one server and two agents, in a lab on this machine"
	@echo "make cluster INVENTORY=FILE  a cluster on your own hosts"
	@echo "make down                    remove the lab"
	@echo "make test                    the linters, pytest and the molecule scenarios"
	@echo "make test-all                that, the long tests, and a kill at every step"
	@echo "make lint | unit | plays | api | packaging | molecule  one part of make test"
	@echo "make scenarios               the contract suite and every scenario, the long ones too"
	@echo "make bench                   the benchmarks; K3S_ANSIBLE=CHECKOUT and PYRATLABS=CHECKOUT add peers"
	@echo "make release                 fold the fragments into the changelog, and record this version's promises"
	@echo "make setup                   only prepare .venv"

setup:
	@$(PYTHON) tests/lab/bootstrap.py

cluster: setup
	@$(VENV) -m tests.lab.cluster

down: setup
	@$(VENV) -m tests.lab down

test: setup
	@$(VENV) -m tests.lab.checks lint unit plays api packaging lab molecule

test-all: setup
	@KEELSON_FAULTS=all $(VENV) -m tests.lab.checks lint unit plays api packaging lab long molecule

scenarios: setup
	@$(VENV) -m tests.lab.checks lab long molecule

bench: setup
	@KEELSON_LAB=bench $(VENV) -m tests.bench $(PARTS)

release: setup
	@PYTHONPATH=collections $(VENV) -m tests.packaging.record

lint unit plays api packaging molecule: setup
	@$(VENV) -m tests.lab.checks $@
