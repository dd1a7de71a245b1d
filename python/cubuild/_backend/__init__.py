"""The parts of the build backend, whose hooks are in `cubuild.build`."""
