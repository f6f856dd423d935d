// The HTML report, driven in headless Chromium.
#include <nlohmann/json.hpp>

#include "report/view.h"
#include "support/measured_run.h"
#include "support/reports.h"
#include "verdict/compare.h"

namespace {

using nlohmann::json;

// Acts as a user does, and looks at pixels and text.
constexpr const char* kHelpers = R"js(
  const canvas = byId("timeline");
  const text = (id) => byId(id).textContent;
  const named = (name, nth = 0) => [...data.title.keys()].filter((slice) => titleOf(slice).includes(name))[nth];
  const middle = (slice) => [timeline.x(data.start[slice] + data.length[slice] / 2), timeline.y(rowOf[slice]) + ROW / 2];
  const pixel = (x, y) => [...canvas.getContext("2d").getImageData(x, y, 1, 1).data];
  const opacity = (slice) => pixel(timeline.x(data.start[slice]) + 2, timeline.y(rowOf[slice]) + 6)[3];
  const send = (Kind, type, [x, y], more = {}) => {
    const box = canvas.getBoundingClientRect();
    canvas.dispatchEvent(new Kind(type, { clientX: box.left + x, clientY: box.top + y, cancelable: true, ...more }));
  };
  const click = (slice) => {
    send(PointerEvent, "pointerdown", middle(slice));
    send(MouseEvent, "click", middle(slice));
  };
)js";

class Page : public ReportTest {
 protected:
  void SetUp() override {
    if (RunCommand({"chromium", "--version"}).status != 0)
      GTEST_SKIP() << "run scripts/install-test-tools";
  }

  // What the body of a JavaScript function returns in the page.
  [[nodiscard]] json Evaluate(const std::vector<std::string>& arguments,
                              const std::string& script) const {
    return EvaluateIn(Report("run.html", arguments), script);
  }
  [[nodiscard]] json EvaluateIn(const std::string& html, const std::string& script) const {
    WriteFile(folder_ / "driven.html",
              html + "<script>let result; try {" + kHelpers + "result = (() => {" + script +
                  "})(); } catch (error) { result = String(error.stack); }"
                  "document.documentElement.replaceChildren('RESULT ' + "
                  "[...JSON.stringify(result)].map((c) => c.codePointAt(0) < 128 ? "
                  "c.codePointAt(0) : 63).join(' ') + ' END');</script>");
    const std::string output =
        RunCommand({"chromium", "--headless", "--no-sandbox", "--disable-gpu",
                    "--window-size=1400,900", "--user-data-dir=" + folder_ / "profile",
                    "--dump-dom", "file://" + folder_ / "driven.html"})
            .output;
    std::istringstream codes(output.substr(output.find("RESULT ") + 7));
    std::string text;
    for (int code = 0; codes >> code;) text += static_cast<char>(code);
    return json::parse(text, nullptr, /*allow_exceptions=*/false);
  }
};

TEST_F(Page, ShowsAnnotatedSourceOfTheHottestKernel) {
  const json page =
      Evaluate({SOURCE_FOLDER "/recordings/kernels_hot_line_bank_conflict.json"}, R"js(
    const share = (row) => parseFloat(row.firstChild.textContent) || 0;
    return [...document.querySelectorAll("#kernels details[open] tr")]
        .filter((row) => share(row) > 50 && row.offsetHeight > 0).map((row) => row.textContent).join();)js");
  ASSERT_TRUE(page.is_string()) << page;
  EXPECT_THAT(page.get<std::string>(),
              Says("BucketOf<true>", "bit < 64; ++bit) weight +=", "arithmetic unit"));
}

TEST_F(Page, DrawsThreadsRangesAndStreamsWithWaitsAndOverlap) {
  const json page = Evaluate({kRegressed, "--against", kGood}, R"js(
    const wait = data.waits[0];
    const upload = named("upload", 10);  // One of the earlier run's, which a download overlaps.
    return { labels: rows.map((row) => row.label ?? row.heading).join(), changes: text("changes"),
             wait: pixel(timeline.x(endOf(wait)) - 4, timeline.y(rowOf[wait]) + 4),
             overlapped: pixel(middle(upload)[0], timeline.y(rowOf[upload] - 1) + 10)[3],
             alone: pixel(middle(named("upload", 2))[0], timeline.y(rowOf[named("upload", 2)] - 1) + 10)[3],
             requests: performance.getEntriesByType("resource").length };)js");
  ASSERT_TRUE(page.is_object()) << page;
  EXPECT_THAT(page["labels"].get<std::string>(),
              Says("Now: pipeline_pageable", "thread 0 ranges,thread 0 calls,stream \"download\"",
                   "Before: pipeline.json"));
  EXPECT_THAT(page["changes"].get<std::string>(),
              Says("+ copy device to pageable: 0 -> 8", "span_us", "regressed"));
  EXPECT_EQ(page["wait"], json({0xd9, 0x2d, 0x20, 255}));
  EXPECT_GT(page["overlapped"], 0);
  EXPECT_EQ(page["alone"], 0);
  EXPECT_EQ(page["requests"], 0);
}

TEST_F(Page, OfAFailedBaselineShowsItsVerdictAndMarksWhatChanged) {
  using namespace ge::detail;
  const Trace before = MeasuredRun().With(&MeasuredRun::hidden, 1).ToTrace();
  const Trace now =
      MeasuredRun().With(&MeasuredRun::hidden, 1).With(&MeasuredRun::kernel_us, 480).ToTrace();
  const Snapshot stored = TakeSnapshot(before);
  Baseline baseline;
  baseline.structure = stored.structure;
  baseline.measurements[stored.model] = WorthStoring(stored.timing);
  RunView view =
      ViewOfFailure(now, "run", Compare(baseline, TakeSnapshot(now), {}), "<b>the message");
  view.findings.clear();
  const json page = EvaluateIn(HtmlReport({{view}, std::nullopt}), R"js(
    const fill = (slice) => pixel(timeline.x(endOf(slice)) - 4, timeline.y(rowOf[slice]) + 4);
    const marks = { kernel: fill(named("scale")), upload: fill(named("upload")) };
    byId("verdict").querySelector("a").click();
    return { ...marks, shown: document.querySelector("main").innerText };)js");
  ASSERT_TRUE(page.is_object()) << page;
  EXPECT_THAT(
      page["shown"].get<std::string>(),
      testing::AllOf(Says("lib::scale<float> is 20% slower", "<b>the message", "This differs"),
                     testing::Not(Says("None."))));
  EXPECT_EQ(page["kernel"], json({0xff, 0xd6, 0x0a, 255}));
  EXPECT_NE(page["upload"], page["kernel"]);
}

TEST_F(Page, SelectingShowsTheSourceLineAndHighlightsDependencies) {
  const json page = Evaluate({kGood}, R"js(
    click(named("scale_chunk", 3));
    const selected = { selection: text("selection"), before: opacity(named("upload", 3)), unrelated: opacity(named("upload", 6)) };
    canvas.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape" }));
    return { ...selected, cleared: opacity(named("upload", 6)) };)js");
  ASSERT_TRUE(page.is_object()) << page;
  EXPECT_THAT(page["selection"].get<std::string>(),
              Says("at chunked_pipeline.cu:", "scale_chunk<<<", "upload of 8 MiB (event)",
                   "Leads to", "download of 8 MiB (event)"));
  EXPECT_EQ(page["before"], 255);
  EXPECT_LT(page["unrelated"], 200);
  EXPECT_EQ(page["cleared"], 255);
}

TEST_F(Page, SwitchFocusesTheCriticalPath) {
  const json page = Evaluate({kGood}, R"js(
    byId("critical").click();
    return { upload: opacity(named("upload", 3)), download: opacity(named("download", 3)) };)js");
  ASSERT_TRUE(page.is_object()) << page;
  EXPECT_EQ(page["upload"], 255);
  EXPECT_LT(page["download"], 128);
}

TEST_F(Page, ZoomsPansAndFollowsAFinding) {
  const json page = Evaluate({kRegressed}, R"js(
    const [whole, anchor] = [timeline.to - timeline.from, timeline.time(1200)];
    send(WheelEvent, "wheel", [1200, 60], { deltaY: -900 });
    const zoomed = { factor: whole / (timeline.to - timeline.from), drift: timeline.x(anchor) - 1200 };
    send(PointerEvent, "pointermove", [900, 60], { buttons: 1, movementX: -300 });
    const moved = timeline.x(anchor) - 1200;
    document.querySelector("#findings a").click();
    const slice = timeline.selected;
    return { ...zoomed, moved, selection: text("selection"), inView: timeline.from < data.start[slice] && endOf(slice) < timeline.to };)js");
  ASSERT_TRUE(page.is_object()) << page;
  EXPECT_GT(page["factor"], 10);
  EXPECT_NEAR(page["drift"], 0, 0.01);
  EXPECT_NEAR(page["moved"], -300, 0.01);
  EXPECT_THAT(page["selection"].get<std::string>(), Says("cudaMemcpyAsync", "The host waits here"));
  EXPECT_EQ(page["inView"], true);
}

TEST_F(Page, NamesStayText) {
  const json page = Evaluate({HostileTrace()}, R"js(
    for (const slice of data.title.keys()) select(slice);
    select(data.type.indexOf(0));
    return { title: document.title, elements: document.querySelectorAll("img, b, main i").length,
             range: text("selection"), facts: text("facts") };)js");
  ASSERT_TRUE(page.is_object()) << page;
  EXPECT_EQ(page["title"], "<b>.json: gpuexpect");
  EXPECT_EQ(page["elements"], 0);
  EXPECT_THAT(page["range"].get<std::string>(), Says(kHostile));
  EXPECT_THAT(page["facts"].get<std::string>(), Says(kHostile));
}

TEST_F(Page, AHundredThousandOperationsTakeNoMoreDrawingThanThereArePixels) {
  Program p;
  for (const char* name : {"A", "B", "C", "D"}) p.AddStream(name);
  for (Index launch = 0; launch < 100'000; ++launch) {
    p.Launch(launch == 77'777 ? "needle" : "hay", launch % 4);
    p.call().stack = p.pass.calls.front().stack;
  }
  p.Run().Save(folder_ / "large.json");
  const json page = Evaluate({folder_ / "large.json"}, R"js(
    let rectangles = 0;
    timeline.pen.fillRect = () => ++rectangles;
    timeline.fit();
    const whole = rectangles;
    byId("search").value = "NEEDLE";
    byId("search").dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    const found = timeline.selected;
    select(null);
    click(found);
    return { slices: data.start.length, whole, budget: rows.length * canvas.width, selection: text("selection") };)js");
  ASSERT_TRUE(page.is_object()) << page;
  EXPECT_EQ(page["slices"], 200'000);
  EXPECT_LT(page["whole"], page["budget"]);
  EXPECT_THAT(page["selection"].get<std::string>(), Says("needle", "Follows"));
}

}  // namespace
