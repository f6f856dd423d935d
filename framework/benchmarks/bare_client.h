// The least that a CUPTI client can do: it takes the records of a timed pass and throws them away.
#pragma once

class BareTracing {
 public:
  // Call once, before gpuexpect has attached.
  static void RegisterBuffers();

  BareTracing();
  ~BareTracing();
  BareTracing(const BareTracing&) = delete;
  BareTracing& operator=(const BareTracing&) = delete;
};
