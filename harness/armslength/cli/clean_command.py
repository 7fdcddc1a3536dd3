from typing import Annotated

from typer import Option

from armslength.cli import options


def clean(
    everything: Annotated[
        bool,
        Option("--all", help="Also remove the default image, and all of armslength's volumes."),
    ] = False,
    study: options.StudyFolder = None,
) -> None:
    """Remove saved environments, and what killed runs left behind.

    Dependencies are installed again when they are next needed. What live runs use, other people's
    containers and all results stay.

    \b
    Example:
      armslength clean --all
    """
    from armslength.layers.declared.package_sets import forget_versions
    from armslength.sandbox.bubblewrap.saved_images import SavedFolders
    from armslength.sandbox.docker import cleaning
    from armslength.storage import remove_abandoned_scratch

    remove_abandoned_scratch()
    done = SavedFolders().clear() + forget_versions() + cleaning.clean(everything)
    print("\n".join(done or ["Nothing to remove."]))
