# Counts the verdicts in the XML files of scripts/measure-verdicts. Exits with 1 if a target is missed:
# no failure and at most 1% undecided on unchanged code, 19 of 20 timing regressions caught, and
# every other regression.

function attribute(name) {
  match($0, " " name "=\"[^\"]*\"")
  return substr($0, RSTART + length(name) + 3, RLENGTH - length(name) - 4)
}

function finish_test() {
  if (test == "") return
  if (regressed) {
    if (!(test in runs)) order[++trials] = test
    ++runs[test]
    # Only the figure or the entry that was made worse counts.
    by_figure = property["gpuexpect " property["expected"] " verdict"] == "regressed"
    by_entry = property["gpuexpect verdict"] == "changed" && index(failure, property["expected"])
    caught[test] += by_figure || by_entry
  } else {
    verdict = property["gpuexpect verdict"]
    if (verdict == "explained") verdict = "unchanged"
    verdicts[load] += verdict != ""
    again[load] += property["gpuexpect measurements"] > 1
    count[load, failure != "" ? "failed" : verdict]++
    if (failure != "" || (verdict != "" && verdict != "unchanged")) print file ": " test ": " (failure != "" ? "failed" : verdict)
  }
  test = failure = ""
  split("", property)
}

FNR == 1 {
  finish_test()
  file = FILENAME
  regressed = file ~ /\/regressed\./
  load = (file ~ /\/together\./ ? "together" : "apart") "," (file ~ /\.busy\./ ? "busy" : "idle")
  processes[load] += !regressed
}
/<testcase / { finish_test(); test = attribute("classname") "." attribute("name") }
/<failure / { failure = failure attribute("message") }
/<property / { property[attribute("name")] = attribute("value") }

END {
  finish_test()
  print "\nUnchanged code  processes  verdicts  unchanged  improved  undecided  failed  measured again"
  split("together,idle together,busy apart,idle apart,busy", loads)
  for (at = 1; at <= 4; ++at) {
    load = loads[at]
    printf "%-15s %9d %9d %10d %9d %10d %7d %15d\n", load, processes[load], verdicts[load],
           count[load, "unchanged"], count[load, "improved"], count[load, "undecided"],
           count[load, "failed"], again[load]
    missed += count[load, "failed"]
    undecided += count[load, "undecided"]
    all += verdicts[load]
  }
  missed += 100 * undecided > all || all == 0 || trials == 0

  printf "\n%-42s caught\n", "Regression"
  for (at = 1; at <= trials; ++at) {
    test = order[at]
    printf "%-42s %d of %d\n", test, caught[test], runs[test]
    missed += 20 * caught[test] < (test ~ /^Timing/ ? 19 : 20) * runs[test]
  }
  print missed ? "\nA target was missed." : "\nEvery target was met."
  exit missed > 0
}
