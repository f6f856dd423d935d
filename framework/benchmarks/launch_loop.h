#pragma once

extern "C" {

// Launches `count` empty kernels on one stream, and returns the host's microseconds for each.
double LaunchLoop(int count);
// Launches a kernel that runs for so long.
void LaunchSpin(int microseconds);
void WaitForLaunches();
// Downloads a word into pageable memory.
void ReadBack();
// Captures a graph, updates an executable one with it, launches that and waits, `count` times.
void GraphUpdateLoop(int count);
}
