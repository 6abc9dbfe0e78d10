// A program on ONNX Runtime's C++ API that knows nothing of graft: it runs the model that it is
// given on a ramp, and prints the runtime's name and the first output.
#include <cstdio>
#include <onnxruntime_cxx_api.h>
#include <vector>

int main(int, char **argv) try {
    Ort::Env env;
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(2).SetGraphOptimizationLevel(ORT_ENABLE_ALL);
    Ort::Session session(env, argv[1], options);
    std::vector<int64_t> shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
    for (int64_t &size : shape) size = size < 0 ? 1 : size;

    Ort::AllocatorWithDefaultOptions allocator;
    Ort::Value input = Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size());
    size_t count = input.GetTensorTypeAndShapeInfo().GetElementCount();
    for (size_t i = 0; i < count; i++) input.GetTensorMutableData<float>()[i] = (i % 97) / 97.0f;

    Ort::IoBinding binding(session);
    binding.BindInput(session.GetInputNames()[0].c_str(), input);
    Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    binding.BindOutput(session.GetOutputNames()[0].c_str(), memory);
    session.Run(Ort::RunOptions(), binding);
    std::vector<Ort::Value> outputs = binding.GetOutputValues();
    std::puts(Ort::GetBuildInfoString().c_str());
    for (size_t i = 0; i < outputs[0].GetTensorTypeAndShapeInfo().GetElementCount(); i++)
        std::printf("%.9g\n", outputs[0].GetTensorData<float>()[i]);
} catch (const Ort::Exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 3;
}
