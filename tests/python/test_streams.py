"""Watched slices and status, blocking and with asyncio."""

import asyncio
import signal
import threading

import halfturn
import pytest
from support import PATIENCE
from support.program import eventually
from support.reference import error


def watchers(client):
    return client.status().usage.watched_slices


def first(stream, condition):
    while not condition(item := stream.get(PATIENCE)):
        pass
    return item


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_watch_begins_before_the_data_and_survives_a_restart(beamline, scan, truth, ending):
    with beamline.client.watch_slice(z=3) as images:
        with pytest.raises(TimeoutError, match=r"0\.01 s"):
            images.get(0.01)
        beamline.feed(scan)
        first(images, lambda image: image.provenance.views == 180)

        beamline.stop(ending)
        beamline.start()
        beamline.feed(scan)
        image = first(images, lambda image: image.provenance.last_frame == 359)
    assert error(image, truth[3]) < 0.01


def test_a_watch_that_cannot_be_served_says_why(daemon, caplog):
    daemon.update_settings(binning=1)
    with daemon.watch_slice(z=12) as images:
        assert "12" in caplog.text
        daemon.update_settings(binning=0)
        assert images.get(PATIENCE).plane.origin.slice == 12


def test_a_slow_reader_skips_to_the_newest_image(daemon):
    with daemon.watch_slice() as slow, daemon.watch_slice() as quick:
        for axis in range(50, 70):
            daemon.update_settings(rotation_axis=axis)
            first(quick, lambda image, axis=axis: image.provenance.rotation_axis == axis)
        read = 1
        while slow.get(PATIENCE).provenance.rotation_axis != 69:
            read += 1
    assert read < 10


def test_a_stream_ends_when_it_is_closed_or_dropped_or_its_client_is_closed(daemon):
    eventually(lambda: watchers(daemon) == 0)
    for _ in daemon.watch_slice():
        assert watchers(daemon) == 1
        break
    eventually(lambda: watchers(daemon) == 0)

    with halfturn.connect(daemon.address) as client:
        streams = [client.watch_slice(), client.watch_status(0.01)]
        readers = [threading.Thread(target=list, args=[stream], daemon=True) for stream in streams]
        for reader in readers:
            reader.start()
        streams[0].close()
        readers[0].join(PATIENCE)
        assert [reader.is_alive() for reader in readers] == [False, True]
    readers[1].join(PATIENCE)
    assert not readers[1].is_alive()
    with pytest.raises(EOFError):
        streams[1].get()


def test_asyncio_gives_the_same_results_and_errors(daemon, truth):
    async def main():
        async with halfturn.aio.connect(daemon.address) as client:
            images = await asyncio.gather(*(client.slice(z=z) for z in range(16)))
            assert max(map(error, images, truth)) < 0.01
            with pytest.raises(halfturn.InvalidArgumentError, match="did you mean binning"):
                await client.update_settings(bining=1)
            with pytest.raises(halfturn.InvalidArgumentError, match="interval"):
                async with client.watch_status(interval=1e-6):
                    pass
            async for image in client.watch_slice():
                if image.shape == (64, 64):
                    return await client.volume()
                await client.update_settings(binning=1)

    assert asyncio.run(asyncio.wait_for(main(), PATIENCE)).shape == (8, 64, 64)


def test_cancelling_a_task_cancels_its_call_but_not_its_stream(daemon):
    async def main():
        client = await halfturn.aio.connect(daemon.address)
        async with client.watch_slice() as images:
            await anext(images)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(images), 0.01)
            await client.update_settings(rotation_axis=60)
            assert (await anext(images)).provenance.rotation_axis == 60

        await client.update_settings(slice_size=2048)
        task = asyncio.create_task(client.volume(algorithm="linerec"))
        await client.wait_until(lambda status: status.usage.running_jobs)
        task.cancel()
        await client.wait_until(lambda status: not status.usage.running_jobs)
        assert (await client.jobs())[-1].state == "cancelled"
        await client.close()

    asyncio.run(asyncio.wait_for(main(), PATIENCE))
