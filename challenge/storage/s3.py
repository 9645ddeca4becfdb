"""Files in an S3-compatible bucket, for a site on several machines. Needs the `s3` extra."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NoReturn

from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.conf import settings
from django.core.files import File
from django.utils.http import content_disposition_header
from s3transfer.exceptions import RetriesExceededError
from storages.backends.s3 import S3Storage

from challenge.storage import (
    MissingPartsError,
    SeekableFile,
    detect_unreadable_file,
    get_secret_storage,
    reject_url,
)

SIGNED_URL_TTL_SECONDS = 6 * 3600  # a browser resumes a download at the signed URL


@contextmanager
def _convert_to_os_error() -> Iterator[None]:
    """Convert boto3's exceptions, so that `is_outage` classifies them as for local storage."""
    try:
        yield
    except ClientError as error:
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        code = error.response.get("Error", {}).get("Code")
        if code == "NoSuchUpload":
            raise MissingPartsError from error
        is_timeout = code == "RequestTimeout"  # a 400
        is_transient = status >= 500 or status in (408, 429) or is_timeout
        error_type = ConnectionError if is_transient else OSError
        raise error_type(f"The file storage returned status {status}: {error}") from error
    except (Boto3Error, BotoCoreError, RetriesExceededError) as error:
        raise ConnectionError(f"The file storage is unreachable: {error}") from error


class _RangeReader(io.RawIOBase):
    """Streams an object from the current position. A seek starts a new request."""

    def __init__(self, s3_object: Any) -> None:
        self.s3_object, self.position = s3_object, 0
        self.body: Any = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self.position, self.s3_object.content_length)[whence]
        if position < 0:
            raise OSError(f"Cannot seek to the negative position {position}.")
        if position != self.position:
            self._close_body()
        self.position = position
        return position

    @_convert_to_os_error()
    def readinto(self, buffer: Any) -> int:
        if self.position >= self.s3_object.content_length:
            return 0
        if self.body is None:
            self.body = self.s3_object.meta.client.get_object(
                Bucket=self.s3_object.bucket_name,
                Key=self.s3_object.key,
                Range=f"bytes={self.position}-",
                IfMatch=self.s3_object.e_tag,
            )["Body"]
        block = self.body.read(len(buffer))
        buffer[: len(block)] = block
        self.position += len(block)
        return len(block)

    def close(self) -> None:
        self._close_body()
        super().close()

    def _close_body(self) -> None:
        if self.body is not None:
            self.body.close()
            self.body = None


class PrivateS3Storage(S3Storage):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # A forked child must not share the socket. The pickled state omits the connection.
        os.register_at_fork(after_in_child=lambda: self.__setstate__(self.__getstate__()))

    def get_default_settings(self) -> dict[str, Any]:
        return super().get_default_settings() | {
            "client_config": Config(
                signature_version="s3v4",
                connect_timeout=3,
                read_timeout=30,
                retries={"max_attempts": 2},
                # Some S3-compatible stores reject the checksums that boto3 sends by default.
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
            ),
            "max_memory_size": 16 * 2**20,  # above which a download is spooled to disk
        }

    def open_seekable(self, name: str) -> SeekableFile:
        s3_object = self._get_object(name)
        with detect_unreadable_file(name), _convert_to_os_error():
            s3_object.load()
        file = io.BufferedReader(_RangeReader(s3_object))
        return SeekableFile(file, s3_object.content_length, s3_object.e_tag)

    def get_signed_url(self, name: str, filename: str) -> str | None:
        if self is get_secret_storage() or not settings.SIGNS_URLS:
            return None
        parameters = {
            "Bucket": self.bucket_name,
            "Key": self._normalize_name(name),
            "ResponseContentDisposition": content_disposition_header(True, filename),
            "ResponseContentType": "application/octet-stream",
        }
        client = self.bucket.meta.client
        return client.generate_presigned_url("get_object", parameters, SIGNED_URL_TTL_SECONDS)

    @_convert_to_os_error()
    def start_multipart(self, name: str, size: int) -> str:
        return self._get_object(name).initiate_multipart_upload().id

    @_convert_to_os_error()
    def write_part(
        self, name: str, multipart_id: str, index: int, offset: int, part: IO[bytes]
    ) -> None:
        multipart = self._get_object(name).MultipartUpload(multipart_id)
        multipart.Part(index + 1).upload(Body=part.read())

    @_convert_to_os_error()
    def finish_multipart(self, name: str, multipart_id: str) -> None:
        if not self.exists(name):
            multipart = self._get_object(name).MultipartUpload(multipart_id)
            parts = [{"PartNumber": p.part_number, "ETag": p.e_tag} for p in multipart.parts.all()]
            multipart.complete(MultipartUpload={"Parts": parts})

    def abort_multipart(self, name: str, multipart_id: str) -> None:
        with suppress(MissingPartsError), _convert_to_os_error():
            self._get_object(name).MultipartUpload(multipart_id).abort()
        self.delete(name)

    def _get_object(self, name: str) -> Any:
        return self.bucket.Object(self._normalize_name(name))

    def url(self, *args: Any, **kwargs: Any) -> NoReturn:
        reject_url()

    def _open(self, name: str, mode: str = "rb") -> File:
        with detect_unreadable_file(name), _convert_to_os_error():
            return File(super()._open(name, mode).file, name)  # fetched now, and not on first read

    _save = _convert_to_os_error()(S3Storage._save)
    delete = _convert_to_os_error()(S3Storage.delete)
    listdir = _convert_to_os_error()(S3Storage.listdir)
    exists = _convert_to_os_error()(S3Storage.exists)
    size = _convert_to_os_error()(S3Storage.size)
    get_modified_time = _convert_to_os_error()(S3Storage.get_modified_time)
