// A library to load and unload. -DVENDOR=name tells one build from another.
#include <chrono>
#include <thread>

namespace VENDOR
{
template <typename Unit> struct Cache {
	__attribute__((noinline)) static void refill(int count)
	{
		std::this_thread::sleep_for(Unit(count));
	}
};
}

extern "C" void plugin_run()
{
	VENDOR::Cache<std::chrono::milliseconds>::refill(200);
}
