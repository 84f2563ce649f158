// One function of each convention.
#include <cstdio>

struct Box {
    int width;
    int area(int height);
};

int Box::area(int height) {
    int area = width * height;
    return area;
}

extern "C" int __stdcall add3(int a, int b, int c) { return a + b + c; }

extern "C" int __fastcall scale(int a, int b, int c) {
    Box box{a};
    return box.area(add3(b, c, 1));
}

int main() {
    int result = scale(6, 2, 4);
    std::printf("area %d\n", result);
    return result;
}
