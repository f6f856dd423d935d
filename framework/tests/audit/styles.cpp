// The ways of writing a library that give an optimised build other frames than a debug build.
#include <functional>
#include <future>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

namespace {

void (*synchronize)() = nullptr;  // It stands for a CUDA call.
volatile int choice = 1;

void Finish() { synchronize(); }

struct Queue {
  static void Finish() { synchronize(); }
};

}  // namespace

namespace lib {
namespace {

template <typename Value>
struct Reference {
  Reference() { synchronize(); }
  ~Reference() { synchronize(); }
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;

  explicit operator Value() const { return synchronize(), Value(); }
  bool operator<(int /*other*/) const { return synchronize(), true; }
  const Reference* operator->() const { return synchronize(), this; }
  Value value{};
};

struct Owner {
  Reference<long> member;
};

const auto kAtTopLevel = [] { synchronize(); };

template <typename Body>
auto ForEach(Body body) -> decltype(body(choice < 2 ? 1 : 0)) {
  return body(0);
}

template <std::size_t... kMany>
void WithLongName(std::index_sequence<kMany...> /*unused*/) {
  synchronize();
}

}  // namespace

inline void Transfer(int kind) {
  choice = kind;
  synchronize();
}
inline void DeviceToHost() { Transfer(1); }
inline void HostToHost() { Transfer(2); }

void Read() { choice == 1 ? DeviceToHost() : HostToHost(); }

__attribute__((noinline)) static void FirstTwin() { synchronize(); }
__attribute__((noinline)) static void SecondTwin() { synchronize(); }

std::string Tagged() {
  struct Local {
    static void Run() { synchronize(); }
  };
  Local::Run();
  return "";
}

void Sort() {
  ForEach([](auto /*index*/) { std::function<void()>([] { synchronize(); })(); });
}

void Checkpoint() {
  std::thread([] { synchronize(); }).join();
}

void Upload() { synchronize(); }

void SetUpOnce() {
  std::once_flag once;
  std::call_once(once, [] { synchronize(); });
}

}  // namespace lib

extern "C" void RunBuffers(std::size_t (*allocate)(), void (*release)(std::size_t)) {
  struct Buffer {
    std::size_t block;
    void (*release)(std::size_t);

    ~Buffer() { release(block); }
  };
  for (int round = 0; round < 3; ++round) {
    const Buffer keys{allocate(), release};
    Buffer values{0, release};
    if (round == 1) {
      values.block = allocate();
    } else {
      values.block = allocate();
      choice = round;
    }
  }
}

extern "C" void Run(void (*call)()) {
  synchronize = call;
  Finish();
  Queue::Finish();
  {
    const lib::Owner owner;
    choice = static_cast<int>(static_cast<long>(owner.member));
    choice = static_cast<int>(owner.member->value);
    choice = owner.member < 1 ? 1 : 0;
  }
  lib::kAtTopLevel();
  lib::WithLongName(std::make_index_sequence<300>());
  lib::Read();
  lib::Read();
  choice = 2;
  lib::Read();
  lib::FirstTwin();
  lib::SecondTwin();
  lib::Tagged();
  lib::Sort();
  lib::Checkpoint();
  std::async(std::launch::async, lib::Upload).get();
  lib::SetUpOnce();
}
