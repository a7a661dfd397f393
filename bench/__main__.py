"""Runs the benchmarks named on the command line, or all of them."""

import sys

import lightgbm
import xgboost

from bench.adapt import adapt
from bench.auto_model import auto_model
from bench.backbone_quality import backbone_quality
from bench.backbone_speed import backbone_speed, deep_backbone_speed
from bench.backtest import backtest_quality, backtest_ranks, backtest_scaling, backtest_speed
from bench.bands import bands_season, bands_tables
from bench.chains import chain_arbitrage, chain_smiles
from bench.default_model import default_model
from bench.explain_speed import explain_speed
from bench.export_agreement import export_agreement
from bench.fashion import fashion
from bench.harness import SNUG, WORK, print_results, run
from bench.markets import american_speed, option_speed, quote_speed
from bench.memory_sweep import memory
from bench.net_budget import net_budget
from bench.net_quality import net_quality
from bench.net_speed import net_speed
from bench.parquet_speed import parquet_speed
from bench.predict_speed import predict_speed
from bench.quality import quality
from bench.search_scaling import search_scaling
from bench.series import series_quality, series_scaling, series_speed
from bench.speed import fit_speed, scaling, speed
from bench.spilling import spilling, streaming
from bench.startup import startup
from bench.tree_ranks import tree_ranks
from bench.tuning import tuning
from bench.verdicts import verdicts
from bench.walk_scaling import walk_scaling

BENCHMARKS = {
    "fit_speed": fit_speed,
    "speed": speed,
    "scaling": scaling,
    "spilling": spilling,
    "streaming": streaming,
    "predict_speed": predict_speed,
    "parquet_speed": parquet_speed,
    "explain_speed": explain_speed,
    "startup": startup,
    "quality": quality,
    "default_model": default_model,
    "auto_model": auto_model,
    "net_speed": net_speed,
    "net_quality": net_quality,
    "net_budget": net_budget,
    "adapt": adapt,
    "fashion": fashion,
    "backbone_speed": backbone_speed,
    "deep_backbone_speed": deep_backbone_speed,
    "backbone_quality": backbone_quality,
    "backtest_speed": backtest_speed,
    "backtest_quality": backtest_quality,
    "backtest_scaling": backtest_scaling,
    "series_quality": series_quality,
    "series_speed": series_speed,
    "series_scaling": series_scaling,
    "bands_season": bands_season,
    "bands_tables": bands_tables,
    "option_speed": option_speed,
    "american_speed": american_speed,
    "quote_speed": quote_speed,
    "chain_arbitrage": chain_arbitrage,
    "chain_smiles": chain_smiles,
    "backtest_ranks": backtest_ranks,
    "tree_ranks": tree_ranks,
    "walk_scaling": walk_scaling,
    "verdicts": verdicts,
    "tuning": tuning,
    "search_scaling": search_scaling,
    "export_agreement": export_agreement,
    "memory": memory,
}


def main() -> None:
    names = sys.argv[1:] or list(BENCHMARKS)
    if not set(names) <= set(BENCHMARKS):
        sys.exit(f"the benchmarks are {', '.join(BENCHMARKS)}")
    WORK.mkdir(parents=True, exist_ok=True)
    cpu = run(SNUG, "detect", "--json").json()["cpu"]
    print(f"{cpu['name']}, {cpu['threads']} threads; XGBoost {xgboost.__version__}, LightGBM {lightgbm.__version__}")
    print_results([result for name in names for result in BENCHMARKS[name]()])


if __name__ == "__main__":
    main()
